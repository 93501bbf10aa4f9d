//! The cores' arrival. Each checks its hardware and then waits, so that no thread runs anywhere
//! until every core in use has passed. They come one at a time, so at most one gives a reason.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_gic::physical::Gic;
use septum_kernel_core::Link;
use septum_protocols::boot::CoreLines;
use septum_protocols::id::{CoreId, Set};
use septum_protocols::syndrome::Syndrome;

use super::{check, init};
use crate::arm::processor::Processor;
use crate::arm::shared::peer;
use crate::arm::system::{self, counter_frequency, now};
use crate::arm::{direct, dispatch, interrupt};
use crate::boot;
use crate::image::{self, Place, address};

/// The offset of the entry of later cores in the image.
pub const LATER_CORES: u64 = 0x300;
/// That of a loop for cores that have no threads.
pub const IDLE_CORES: u64 = LATER_CORES - 8;
/// How long a core may take to arrive. Linux waits as long.
const PATIENCE_SECONDS: u64 = 5;

/// How far a core has come. It starts at zero.
mod stage {
    pub const CHECKED: u8 = 1;
    /// Every core has passed its checks.
    pub const RELEASED: u8 = 2;
}

/// The core that the boot loader has entered. It need not be core 0, nor have any thread.
///
/// # Safety
///
/// One core comes here, once, with its own number.
pub unsafe extern "C" fn first_core(core: CoreId) -> ! {
    // SAFETY: the caller's promise.
    let checked = unsafe { arrive(core, true) };
    check::ram();
    let others = image::cores() - Set::of(core);
    others.for_each(summon);
    // A core left in a spin table would run, at EL2, whatever came to be written there.
    if image::info().lacks_firmware != 0 {
        (Set::ALL - others - Set::of(core)).for_each(|idle| _ = release(idle, IDLE_CORES));
    }
    for load in image::loads() {
        // SAFETY: the tool gives the destination to this load alone, and nothing runs yet.
        unsafe { system::fill(load) };
    }
    #[cfg(feature = "gicv3")]
    check::sound(core, crate::arm::messages::start(&checked.0));
    image::threads().for_each(|thread| _ = direct::announce(thread));
    for released in others | Set::of(core) {
        peer(released).stage.store(stage::RELEASED, Release);
    }
    barrier!("dsb ish", "sev");
    // SAFETY: the caller's promise.
    unsafe { run(core, checked) }
}

/// # Safety
///
/// Each other core comes here at most once, with its own number.
pub unsafe extern "C" fn later_core(core: CoreId) -> ! {
    // SAFETY: the caller's promise.
    let checked = unsafe { arrive(core, false) };
    peer(core).stage.store(stage::CHECKED, Release);
    while peer(core).stage.load(Acquire) != stage::RELEASED {
        barrier!("wfe");
    }
    // SAFETY: the caller's promise.
    unsafe { run(core, checked) }
}

/// A core's GIC and lines, once they are checked.
type Checked = (Gic, &'static mut CoreLines);

/// # Safety
///
/// It is called once for each core, by that core.
unsafe fn arrive(core: CoreId, is_first: bool) -> Checked {
    // SAFETY: nothing else uses that place.
    let lines = unsafe { const { Place::new(address::CORE_LINES) }.claim(address::core(core)) };
    check::processor(core);
    let gic = check::gic(core, lines, is_first);
    peer(core).hertz.store(counter_frequency(), Relaxed);
    peer(core).target.store(gic.target.0, Relaxed);
    (gic, lines)
}

/// Sends a core to an offset in the image, if it waits in a spin table.
fn release(core: CoreId, offset: u64) -> bool {
    let word = image::info().release[core] as *mut u64;
    if !word.is_null() {
        // SAFETY: the tool maps that word, uncached, for nothing else.
        unsafe { word.write_volatile(image::header().load_address + offset) };
        barrier!("dsb sy", "sev");
    }
    !word.is_null()
}

/// Starts a core, and waits until that has passed its checks.
fn summon(core: CoreId) {
    const CPU_ON: u64 = 0xc400_0003;
    let header = image::header();
    let (mpidr, entry) = (header.core(core).mpidr, header.load_address + LATER_CORES);
    barrier!("dsb sy");
    if !release(core, LATER_CORES)
        && let result @ 1.. = system::smc([CPU_ON, mpidr, entry, 0, 0, 0, 0, 0])[0]
    {
        check::give_up(format_args!(
            "the firmware did not start core {core}, MPIDR {mpidr:#x}: PSCI error {}",
            result as i32
        ));
    }
    let start = now();
    while peer(core).stage.load(Acquire) != stage::CHECKED {
        if image::failures().load(Relaxed) != 0 {
            // It is giving its own reason.
            system::halt();
        } else if now().wrapping_sub(start) > PATIENCE_SECONDS * counter_frequency() {
            check::give_up(format_args!(
                "core {core}, MPIDR {mpidr:#x}, was started and never arrived"
            ));
        }
        barrier!("yield");
    }
    check::same_frequency(core, peer(core).hertz.load(Relaxed));
}

/// # Safety
///
/// It is called once for each core, by that core.
unsafe fn run(core: CoreId, (gic, lines): Checked) -> ! {
    #[cfg(feature = "gicv3")]
    check::sound(
        core,
        crate::arm::messages::add_core(&gic, core, init::lines_in(lines.enabled)),
    );
    // SAFETY: the caller's promise.
    let cpu =
        unsafe { boot::assemble(core, counter_frequency(), Processor::new(core, gic, lines)) };
    let Some(cpu) = cpu else {
        check::give_up(format_args!(
            "core {core}: its threads exceed the kernel's limits"
        ))
    };
    init::core(cpu);
    if let Some(table) = image::schedule(core) {
        // Each domain brings its own.
        cpu.arch.regulator = Link::NONE;
        cpu.follow(table);
    }
    // Whatever came before this core could be interrupted.
    interrupt::collect(cpu);
    dispatch::leave(cpu)
}

/// Ends the boot if it is one of the checks that has caused an exception, and returns otherwise.
pub fn explain_exception(syndrome: Syndrome, pc: u64, address: u64) {
    let core = system::this_core();
    if peer(core).stage.load(Acquire) != stage::RELEASED {
        check::exception(core, syndrome, pc, address);
    }
}
