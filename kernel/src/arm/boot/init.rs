//! The first values of a core's registers, and of the GIC's lines.

use septum_gic::physical::FIRST_SPI;
use septum_kernel_core::NEVER;
use septum_protocols::Bits;
use septum_protocols::boot::LINES;
use septum_protocols::irq::WiredIrq;

use crate::arm::processor::Cpu;
use crate::arm::system::{self, field};
use crate::arm::world::{self, World};
use crate::arm::{calls, features, pmu, shared};
use crate::image;

/// Inner-shareable write-back table walks with a 4 KiB granule, for 40 physical bits.
pub const WALKS: u64 = 1 << 31 | 2 << 16 | 3 << 12 | 1 << 10 | 1 << 8;

/// The lines in one of the tool's sets.
pub fn lines_in(set: [u64; LINES / 64]) -> impl Iterator<Item = WiredIrq> {
    let in_word = |(first, word)| Bits(word).map(move |bit| WiredIrq::field(first + bit as u64));
    (0..).step_by(64).zip(set).flat_map(in_word)
}

/// Sets up this core's registers, lines and vCPUs.
pub fn core(cpu: &mut Cpu) {
    registers();
    cpu.arch.has_workarounds = calls::has_workarounds();
    if image::threads_of(cpu.id()).any(|thread| pmu::line_of(thread).is_some()) {
        pmu::init();
    }
    let (gic, lines) = (&cpu.arch.gic, &cpu.arch.lines);
    if let Some(direct) = &cpu.arch.direct {
        gic.reclaim();
        gic.line(direct.door.knock).set_priority(0);
    }
    for line in lines_in(lines.enabled) {
        if line >= FIRST_SPI {
            gic.set_target(line, gic.target);
        }
        let is_edge = lines.edges[line.index() / 64] >> (line.index() % 64) & 1 != 0;
        shared::enable(gic, line, is_edge);
    }
    for vcpu in image::threads_of(cpu.id()).filter(|thread| thread.is_vcpu()) {
        cpu.arch.reset_vcpu(vcpu.id(), true);
    }
    barrier!("ic iallu", "dsb sy", "isb");
}

fn registers() {
    /// Stage 2 starts at level 1.
    const VTCR: u64 = WALKS | 1 << 6 | (64 - 40);
    /// The FPU does not trap to EL2. The activity monitors (`TAM`), the trace unit (`TTA`) and SME do.
    const CPTR: u64 = 1 << 30 | 1 << 20 | 0x33ff;
    /// That traps SVE, and must be set on a core without it.
    const CPTR_TZ: u64 = 1 << 8;
    /// `TTRF`, `TPMS`, `TDRA`, `TDOSA`, `TDA`, `TPM` and `TPMCR`: a guest's tracing, profiling,
    /// breakpoints and counters would reach into the PDs on its core.
    const MDCR_TRAPS: u64 = 1 << 19 | 1 << 14 | 7 << 9 | 3 << 5;
    close_later_features();
    msr!(vtcr_el2, VTCR);
    msr!(cptr_el2, CPTR);
    if features::has_sve() {
        msr!(cptr_el2, CPTR & !CPTR_TZ);
        barrier!("isb");
        // `ZCR_EL2`: the longest vectors that the core has.
        msr!(s3_4_c1_c2_0, 0xf);
    }
    msr!(mdcr_el2, mrs!(mdcr_el2) & 0x1f | MDCR_TRAPS);
    msr!(mdscr_el1, 0);
    msr!(osdlr_el1, 0);
    msr!(oslar_el1, 0);
    msr!(hstr_el2, 0);
    msr!(vpidr_el2, mrs!(midr_el1));
    msr!(cntvoff_el2, 0);
    msr!(cntv_ctl_el0, 0);
    msr!(cntp_ctl_el0, 0);
    system::set_alarm(NEVER);
    msr!(cnthp_ctl_el2, 1);
    World::PD.enter();
    world::open_timer(false);
}

/// Later versions of the architecture add controls that start in an unknown state. With zeros,
/// nothing of Armv8.0 traps, and the features that they govern are off or trap.
fn close_later_features() {
    let fine_grained_traps = field(mrs!(id_aa64mmfr0_el1), 56);
    if fine_grained_traps >= 1 {
        // HFGRTR, HFGWTR, HFGITR, HDFGRTR and HDFGWTR
        msr!(s3_4_c1_c1_4, 0);
        msr!(s3_4_c1_c1_5, 0);
        msr!(s3_4_c1_c1_6, 0);
        msr!(s3_4_c3_c1_4, 0);
        msr!(s3_4_c3_c1_5, 0);
    }
    if fine_grained_traps >= 2 {
        // The second register of each of those.
        msr!(s3_4_c3_c1_2, 0);
        msr!(s3_4_c3_c1_3, 0);
        msr!(s3_4_c3_c1_7, 0);
        msr!(s3_4_c3_c1_0, 0);
        msr!(s3_4_c3_c1_1, 0);
    }
    if field(mrs!(id_aa64mmfr1_el1), 40) != 0 {
        // HCRX
        msr!(s3_4_c1_c2_2, 0);
    }
}
