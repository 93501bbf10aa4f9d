//! The code through which each vCPU starts, on a kernel that has no call to reset one.
//!
//! Only a vCPU itself can empty its TLB, or reach its CPU interface on another core than the
//! broker's. The code goes straight on to the guest, so the broker need not wait for it.
//!
//! No PD can reach a GICv3's CPU interface at all, so the page also has code that reads it for the
//! broker.

use septum_board::extent::{ADDRESS_LIMIT, Extent, PAGE};
use septum_gic::registers::gicc;
use septum_microkit::{Map, Pd, Perms, Region, Vm};
use septum_protocols::wiring::broker::{LAUNCH_AFRESH, LAUNCH_LOOK, LAUNCH_PAGE};

use crate::draft::Draft;

const ENTER: [u32; 9] = [
    0xd508_871f, // tlbi vmalle1
    0xd508_751f, // ic iallu
    0xd503_3f9f, // dsb sy
    0xd518_4021, // msr elr_el1, x1
    0xd280_78a1, // mov x1, #0x3c5: EL1h, with every exception masked
    0xd518_4001, // msr spsr_el1, x1
    0xd280_0001, // mov x1, #0
    0xd280_0002, // mov x2, #0
    0xd69f_03e0, // eret
];
/// The registers of a GICv2's CPU interface that differ after a reset, which makes each the least it
/// can be.
const RESET_GICV2: [u64; 5] = [gicc::CTLR, gicc::PMR, gicc::BPR, gicc::ABPR, gicc::APR];
/// The same for a GICv3.
const RESET_GICV3: [u32; 12] = [
    0xd280_00e2, // mov x2, #7: the last guest may have switched the system registers off
    0xd518_cca2, // msr icc_sre_el1, x2
    0xd503_3fdf, // isb
    0xd518_ccdf, // msr icc_igrpen0_el1, xzr
    0xd518_ccff, // msr icc_igrpen1_el1, xzr
    0xd518_461f, // msr icc_pmr_el1, xzr
    0xd518_cc9f, // msr icc_ctlr_el1, xzr
    0xd503_3fdf, // isb: until `CBPR` is clear, writes to the second binary point are ignored
    0xd518_c87f, // msr icc_bpr0_el1, xzr
    0xd518_cc7f, // msr icc_bpr1_el1, xzr
    0xd518_c89f, // msr icc_ap0r0_el1, xzr
    0xd518_c91f, // msr icc_ap1r0_el1, xzr
];
/// See [`LAUNCH_LOOK`].
const LOOK: [u32; 7] = [
    0xd538_c880, // mrs x0, icc_ap0r0_el1
    0xd538_c901, // mrs x1, icc_ap1r0_el1
    0xaa01_0000, // orr x0, x0, x1
    0xd538_cc81, // mrs x1, icc_ctlr_el1
    0xd538_c862, // mrs x2, icc_bpr0_el1
    0xd538_cc63, // mrs x3, icc_bpr1_el1
    0xd61f_0080, // br x4
];
/// seL4 leaves a core's performance counters to its guest.
const WIPE_COUNTERS: [u32; 20] = [
    0xd538_0502, // mrs x2, id_aa64dfr0_el1
    0x9104_0042, // add x2, x2, #1 << 8
    0xf277_085f, // tst x2, #0xe00
    0x5400_0220, // b.eq past the end: they are absent, or the vendor's own
    0xd280_00c2, // mov x2, #6
    0xd51b_9c02, // msr pmcr_el0, x2: each stops, at zero
    0x9280_0002, // mov x2, #-1
    0xd51b_9c42, // msr pmcntenclr_el0, x2
    0xd518_9e42, // msr pmintenclr_el1, x2
    0xd51b_9c62, // msr pmovsclr_el0, x2
    0xd51b_9e1f, // msr pmuserenr_el0, xzr
    0xd51b_efff, // msr pmccfiltr_el0, xzr
    0xd53b_9c02, // mrs x2, pmcr_el0
    0xd34b_3c42, // ubfx x2, x2, #11, #5: their number
    0xb400_00c2, // 1: cbz x2, past the end
    0xd100_0442, // sub x2, x2, #1
    0xd51b_9ca2, // msr pmselr_el0, x2
    0xd503_3fdf, // isb
    0xd51b_9d3f, // msr pmxevtyper_el0, xzr
    0x17ff_fffb, // b 1b
];
/// Where the code of [`wipe`] is.
const WIPE: u64 = LAUNCH_LOOK + size_of_val(&LOOK) as u64;
/// The broker counts on a fault in the page above.
const HIGHEST: u64 = ADDRESS_LIMIT - 2 * PAGE;

impl Draft<'_> {
    /// Gives the code to a guest that has all its other maps, and says where. Its broker gets it
    /// too, and must clean it from the data cache.
    pub fn launch(&mut self, broker: &mut Pd, vm: &mut Vm) -> Option<u64> {
        if self.setting.has_extensions() || !self.model.board.has_portable_guests() {
            return None;
        }
        let code = code(self.model.board.interrupt_controller.version());
        let address = self.highest_free_page(vm);
        let region = Region::filled(format!("{}_launch", vm.name), code);
        let region = self.region(region, broker.span);
        vm.maps.push(Map::new(&region, address, Perms::RX));
        broker.maps.push(Map::new(region, LAUNCH_PAGE, Perms::R));
        Some(address)
    }

    fn highest_free_page(&self, vm: &Vm) -> u64 {
        let regions = self.system.regions_by_name();
        let place = |map: &Map| Some(Extent::new(map.vaddr, regions.get(map.mr.as_str())?.size));
        let taken: Vec<_> = vm.maps.iter().filter_map(place).collect();
        let free = Extent::new(0, HIGHEST + PAGE).less(&taken);
        free.last().map_or(0, |gap| gap.end().saturating_sub(PAGE))
    }
}

fn code(gic_version: u8) -> Vec<u8> {
    const STR_WZR_AT_X2: u32 = 0xb900_005f;
    const { assert!(size_of_val(&ENTER) as u64 == LAUNCH_AFRESH) };
    const { assert!(LAUNCH_AFRESH + (size_of_val(&RESET_GICV3) as u64) < LAUNCH_LOOK) };
    let mut code = ENTER.to_vec();
    match gic_version {
        2 => code.extend(RESET_GICV2.map(|at| STR_WZR_AT_X2 | (at as u32 / 4) << 10)),
        _ => code.extend(RESET_GICV3),
    }
    branch(&mut code, WIPE);
    code.resize(LAUNCH_LOOK as usize / size_of::<u32>(), 0);
    code.extend(LOOK);
    wipe(&mut code);
    branch(&mut code, 0);
    code.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn branch(code: &mut Vec<u32>, offset: u64) {
    let distance = (offset as u32 / 4).wrapping_sub(code.len() as u32);
    code.push(0x1400_0000 | distance & 0x3ff_ffff);
}

/// Resets the registers that seL4 has no call for. It keeps x0 and x1.
fn wipe(code: &mut Vec<u32>) {
    code.extend([
        0xd2a0_0602, // mov x2, #3 << 20
        0xd518_1042, // msr cpacr_el1, x2
        0xd503_3fdf, // isb
        0xd51b_441f, // msr fpcr, xzr
        0xd51b_443f, // msr fpsr, xzr
    ]);
    code.extend((0..32).map(|n| 0x6f00_e400 | n)); // movi vN.2d, #0
    code.extend([
        0xd518_105f, // msr cpacr_el1, xzr
        0xd51b_d07f, // msr tpidrro_el0, xzr
        0xd51a_001f, // msr csselr_el1, xzr
        0xd510_025f, // msr mdscr_el1, xzr
        0xd510_021f, // msr mdccint_el1, xzr
        0xd510_139f, // msr osdlr_el1, xzr
        0xd280_1fe2, // mov x2, #0xff
        0xd510_79c2, // msr dbgclaimclr_el1, x2
        0xd280_0022, // mov x2, #1
        0xd510_1082, // msr oslar_el1, x2
    ]);
    code.extend(WIPE_COUNTERS);
    // The breakpoints, and then the watchpoints. `ID_AA64DFR0_EL1` has the number of the last.
    for (extract, first) in [(0xd34c_3c42, 0xd510_009f), (0xd354_5c42, 0xd510_00df)] {
        code.extend([0xd538_0502, extract]); // mrs x2, id_aa64dfr0_el1; ubfx x2, x2, #12 or #20, #4
        for n in 0..16 {
            code.extend([
                first | n << 8,                        // msr the value register, xzr
                first | n << 8 | 1 << 5,               // msr the control register, xzr
                0xf100_005f | n << 10,                 // cmp x2, #n
                0x5400_0000 | (4 * (15 - n) + 1) << 5, // b.eq past the last
            ]);
        }
    }
}
