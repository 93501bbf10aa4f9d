//! The hardware, against what the board file and the kernel assume. A mismatch ends the boot.
//!
//! What must hold before the MMU can be switched on is checked in `start.rs`.

use core::fmt::Arguments;

use septum_gic::physical::{Flaw, Frame, Gic, PrivateLines};
use septum_protocols::boot::{CoreLines, flag};
use septum_protocols::id::CoreId;
use septum_protocols::syndrome::{Syndrome, class};

use super::init::lines_in;
use crate::arm::system::{self, CACHE_LINE, counter_frequency, field, now};
use crate::arm::{features, pmu};
use crate::{image, report};

/// Budgets are in microseconds.
const LEAST_HERTZ: u64 = 1_000_000;

/// Ends the boot.
pub fn give_up(reason: Arguments) -> ! {
    report::refusal(reason);
    system::halt()
}

fn refuse(core: CoreId, reason: Arguments) -> ! {
    give_up(format_args!("core {core}: {reason}"))
}

/// Refuses to start, with a reason in the manner of `format!`, unless a condition holds.
macro_rules! require {
    ($core:expr, $holds:expr, $($reason:tt)+) => {
        if !$holds {
            refuse($core, format_args!($($reason)+))
        }
    };
}

/// Checks this core's own features.
pub fn processor(core: CoreId) {
    const ABSENT: u64 = 0xf;
    let memory_model = mrs!(id_aa64mmfr0_el1);
    // `PARange` counts 32, 36, 40 and on.
    let bits = 32 + 4 * field(memory_model, 0);
    require!(
        core,
        bits >= 40,
        "it has {bits} bits of physical address, and the kernel needs 40"
    );
    require!(
        core,
        field(memory_model, 40) != 1,
        "it has no 4 KiB pages at stage 2"
    );
    require!(
        core,
        field(mrs!(id_aa64pfr0_el1), 16) != ABSENT,
        "it has no FPU"
    );
    caches(core);
    counter(core);
    let has_pmu = !matches!(field(mrs!(id_aa64dfr0_el1), 8), 0 | ABSENT);
    for thread in image::threads_of(core) {
        require!(
            core,
            pmu::line_of(thread).is_none() || has_pmu && pmu::events() >= pmu::OF_PD,
            "`bandwidth` and `pmu` need a PMU with two event counters"
        );
        require!(
            core,
            !thread.has(flag::AARCH32) || features::has_aarch32_at(1),
            "it cannot run a 32-bit guest"
        );
    }
}

fn caches(core: CoreId) {
    let line: usize = 4 << field(mrs!(ctr_el0), 16);
    let block: usize = 4 << field(mrs!(dczid_el0), 0);
    require!(
        core,
        line >= CACHE_LINE && block == CACHE_LINE,
        "it cleans {line} and zeroes {block} bytes at a time, and the kernel assumes {CACHE_LINE}"
    );
    // With a shorter way, pages of different colours would meet in a set.
    let stride = image::info().color_stride;
    if stride != 0 {
        let way = last_level_way();
        require!(
            core,
            way != 0 && way.is_multiple_of(stride),
            "a way of its last cache has {way} bytes, and the board file's colours need {stride}"
        );
    }
}

/// The size of one way of the outermost cache that the core describes, or 0.
fn last_level_way() -> u64 {
    const DATA_ONLY: u64 = 2;
    let levels = mrs!(clidr_el1);
    let Some(last) = (0..7).rfind(|level| levels >> (3 * level) & 7 >= DATA_ONLY) else {
        return 0;
    };
    let [_, last_set, line_shift] = system::cache_shape(last);
    (last_set + 1) << line_shift
}

fn counter(core: CoreId) {
    /// Far more reads than fit in a tick at the least frequency.
    const READS: u32 = 1 << 20;
    let (hertz, start) = (counter_frequency(), now());
    require!(
        core,
        hertz >= LEAST_HERTZ,
        "CNTFRQ_EL0 says {hertz} Hz, and the kernel needs at least 1 MHz"
    );
    require!(
        core,
        (0..READS).any(|_| now() != start),
        "its counter does not run"
    );
}

/// Checks another core's idea of the counter's frequency, which its firmware has set, against this one's.
pub fn same_frequency(core: CoreId, hertz: u64) {
    let own = counter_frequency();
    require!(
        core,
        hertz == own,
        "CNTFRQ_EL0 says {hertz} Hz, and the first core's says {own}"
    );
}

/// Ends the boot if the GIC has a flaw.
pub fn sound<T>(core: CoreId, result: Result<T, Flaw>) -> T {
    result.unwrap_or_else(|flaw| refuse(core, format_args!("{flaw}")))
}

/// Finds and starts this core's part of the GIC, and checks that it has the lines of its threads.
pub fn gic(core: CoreId, lines: &CoreLines, with_distributor: bool) -> Gic {
    let gic = sound(core, open_gic(with_distributor));
    let count = gic.lines();
    for line in lines_in(lines.needed) {
        require!(
            core,
            u64::from(line) < count.into(),
            "the system uses line {line}, and the GIC has {count} lines"
        );
        require!(
            core,
            gic.line(line).is_usable(),
            "the system uses line {line}, which is secure or absent"
        );
    }
    require!(
        core,
        gic.can_be_lent() || image::threads_of(core).all(|it| it.spec().knock == 0),
        "`direct` needs a GIC with at most 32 priorities"
    );
    gic
}

fn open_gic(with_distributor: bool) -> Result<Gic, Flaw> {
    let info = image::info();
    // SAFETY: the tool maps the frames that this kind of GIC has.
    let frame = |address| unsafe { Frame::new(address) };
    let private = PrivateLines(info.private_lines);
    #[cfg(feature = "gicv3")]
    let mut gic = {
        let regions = (info.gicr_regions.iter()).map(|&[at, size]| (frame(info.gicr + at), size));
        Gic::find(frame(info.gicd), regions, info.gicr_stride, private)?
    };
    #[cfg(not(feature = "gicv3"))]
    let mut gic = Gic::find(
        frame(info.gicd),
        frame(info.gicc),
        frame(info.gich),
        private,
    )?;
    if with_distributor {
        gic.init_distributor()?;
    }
    gic.init_cpu()?;
    Ok(gic)
}

/// Reads the last word that the system uses in each bank. If there is no RAM, see [`exception`].
pub fn ram() {
    for &end in image::info().ram_ends.iter().take_while(|&&end| end != 0) {
        // SAFETY: RAM is mapped at its physical address. This reads it, and leaves nothing cached.
        unsafe {
            core::arch::asm!("ldr xzr, [{0}]", "dc civac, {0}", in(reg) end - 8, options(nostack))
        };
    }
    barrier!("dsb sy", "isb");
    if system::has_pending_error() {
        give_up(format_args!(
            "a system error is pending; the board file may have RAM or a GIC where none is"
        ));
    }
}

/// Explains an exception that the checks themselves have caused.
pub fn exception(core: CoreId, syndrome: Syndrome, pc: u64, address: u64) -> ! {
    if syndrome.class() == class::OWN_DATA_ABORT
        && let Some(physical) = system::locate_for_kernel(address)
    {
        refuse(
            core,
            format_args!(
                "nothing answers at {physical:#x}, where the board file has RAM or the GIC"
            ),
        )
    }
    refuse(
        core,
        format_args!(
            "it, or its firmware, lacks what the kernel uses at pc {pc:#x}: syndrome {:#x}",
            syndrome.0
        ),
    )
}
