//! An interrupt that only a hart with no threads can take, such as that of the Icicle's MPUs.
//!
//! That hart does nothing but pass it on, once for each time that it is armed.

use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;

use super::system::{self, pending};
use super::tables::{owner_of, platform};
use super::{devices, shared};
use crate::image;

/// The source that stands for it.
pub fn line() -> Option<WiredIrq> {
    WiredIrq::new(platform().local_line.source).filter(|line| line.index() != 0)
}

/// The hart of the PD that has it.
fn receiver() -> Option<CoreId> {
    image::thread(owner_of(line()?)?.0)?.home()
}

/// Lets it come once.
pub fn arm() {
    if let Some(hart) = CoreId::new(platform().local_line.hart) {
        shared::ring(hart);
    }
}

/// Arms it for the first time, once its receiver is ready.
pub fn start(hart: CoreId) {
    if receiver() == Some(hart) {
        arm();
    }
}

/// What a hart with no threads does.
pub fn watch(hart: CoreId) -> ! {
    let Some(receiver) = receiver().filter(|_| platform().local_line.hart == hart.into()) else {
        system::halt()
    };
    let sleep_until = |enable| {
        csr!(csrw mie, enable);
        while csrr!(mip) & enable == 0 {
            barrier!("wfi");
        }
    };
    loop {
        sleep_until(pending::MSIP);
        devices::msip(hart).write(0);
        sleep_until(platform().local_line.enable);
        shared::ask(receiver, shared::LOCAL_LINE);
    }
}
