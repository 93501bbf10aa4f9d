//! The code through which each vCPU starts, on a kernel that has no call to reset one.
//!
//! Only a vCPU itself can empty its TLB, or reach its CPU interface on another core than the
//! broker's. The code goes straight on to the guest, so the broker need not wait for it.

use septum_gic::registers::gicc;
use septum_microkit::{Map, Pd, Perms, Region, Vm};
use septum_protocols::wiring::broker::{LAUNCH_AFRESH, LAUNCH_PAGE};

use super::Plan;
use crate::extent::{ADDRESS_LIMIT, Extent, PAGE};

/// The registers of a CPU interface that differ after a reset, which makes each the least it can be.
const CPU_INTERFACE: [u64; 5] = [gicc::CTLR, gicc::PMR, gicc::BPR, gicc::ABPR, gicc::APR];
/// The broker counts on a fault in the page above.
const HIGHEST: u64 = ADDRESS_LIMIT - 2 * PAGE;

impl Plan<'_> {
    /// Gives the code to a guest that has all its other maps, and says where. Its broker gets it
    /// too, and must clean it from the data cache.
    pub(super) fn launch(&mut self, broker: &mut Pd, vm: &mut Vm) -> Option<u64> {
        if self.setting.extensions || self.model.board.riscv.is_some() {
            return None;
        }
        let registers = match self.model.board.interrupt_controller.version() {
            2 => &CPU_INTERFACE[..],
            _ => &[],
        };
        let address = self.highest_free_page(vm);
        let region = Region::filled(format!("{}_launch", vm.name), code(registers));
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

fn code(registers: &[u64]) -> Vec<u8> {
    const STR_WZR_AT_X2: u32 = 0xb900_005f;
    const B: u32 = 0x1400_0000;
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
    const { assert!(size_of_val(&ENTER) as u64 == LAUNCH_AFRESH) };
    let mut code = ENTER.to_vec();
    code.extend(
        registers
            .iter()
            .map(|&at| STR_WZR_AT_X2 | (at as u32 / 4) << 10),
    );
    code.push(B | (code.len() as u32).wrapping_neg() & 0x3ff_ffff);
    code.into_iter().flat_map(u32::to_le_bytes).collect()
}
