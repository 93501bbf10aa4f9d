//! The code through which each vCPU starts, on a kernel that has no call to reset one.
//!
//! Only a vCPU itself can empty its TLB, or reach its CPU interface on another core than the
//! broker's. The code goes straight on to the guest, so the broker need not wait for it.

use septum_gic::registers::gicc;
use septum_microkit::{Map, Perms, Region};
use septum_protocols::wiring::broker::{LAUNCH, LAUNCH_AFRESH, LAUNCH_PAGE};

use super::Plan;
use super::partition::Broker;

/// The registers of a CPU interface that differ after a reset, which makes each the least it can be.
const CPU_INTERFACE: [u64; 5] = [gicc::CTLR, gicc::PMR, gicc::BPR, gicc::ABPR, gicc::APR];

impl Plan<'_> {
    /// Gives the code to a guest, and to its broker, which must clean it from the data cache.
    pub(super) fn launch(&mut self, broker: &mut Broker) {
        if self.setting.extensions || self.model.board.riscv.is_some() {
            return;
        }
        let name = format!("{}_launch", broker.vm.name);
        let registers = match self.model.board.interrupt_controller.version() {
            2 => &CPU_INTERFACE[..],
            _ => &[],
        };
        let region = self.region(Region::filled(name, code(registers)), broker.pd.span);
        (broker.vm.maps).push(Map::new(&region, LAUNCH, Perms::RX));
        (broker.pd.maps).push(Map::new(region, LAUNCH_PAGE, Perms::R));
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
    const { assert!(LAUNCH + size_of_val(&ENTER) as u64 == LAUNCH_AFRESH) };
    let mut code = ENTER.to_vec();
    code.extend(
        registers
            .iter()
            .map(|&at| STR_WZR_AT_X2 | (at as u32 / 4) << 10),
    );
    code.push(B | (code.len() as u32).wrapping_neg() & 0x3ff_ffff);
    code.into_iter().flat_map(u32::to_le_bytes).collect()
}
