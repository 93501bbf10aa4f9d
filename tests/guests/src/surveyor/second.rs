//! Core 1, and waiting for it.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::plic::SOFTWARE;
use septum_guest::{Controller, hart, interrupt, power, sbi, start};
use septum_test_guests::bench::doze_until;

/// The address of the first core's `&mut dyn FnMut`, and how many times it has been run.
static JOB: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicUsize = AtomicUsize::new(0);

/// How often the first core looks whether the second has got somewhere.
pub const GLANCE: Duration = Duration::from_micros(100);

extern "C" fn main() {
    // SAFETY: `beside` keeps the job there, and does not touch it, until this core is off.
    unsafe { (*(JOB.load(SeqCst) as *mut &mut dyn FnMut()))() };
    DONE.fetch_add(1, SeqCst);
}

/// Runs `there` on core 1, which is off, while this core runs `here`. Then waits until it is off.
pub fn beside(plic: Controller, mut there: impl FnMut() + Send, here: impl FnOnce()) {
    let mut job: &mut dyn FnMut() = &mut there;
    JOB.store(&raw mut job as usize, SeqCst);
    let before = DONE.load(SeqCst);
    assert_eq!(start::cpu(1, main), power::SUCCESS);
    here();
    doze_until(plic, GLANCE, || {
        DONE.load(SeqCst) != before && power::is_off(1)
    });
}

/// Interrupts core `cpu`.
pub fn poke(cpu: usize) {
    sbi::send_ipi(1, hart(cpu)).expect("the IPI was refused");
}

/// Sleeps until an IPI comes. Nothing else can wake the core.
pub fn await_poke(plic: Controller) {
    plic.enable(SOFTWARE, 0);
    while !plic.has_pending() {
        interrupt::wait();
    }
    let taken = plic.acknowledge().expect("the interrupt has gone");
    assert_eq!(taken.line(), SOFTWARE);
}
