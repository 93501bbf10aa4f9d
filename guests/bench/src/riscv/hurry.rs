//! A read of the PLIC, while the timer is always about to interrupt it.

use core::time::Duration;

use septum_guest::plic::{Plic, THRESHOLD};
use septum_guest::{interrupt, timer};

use super::clock;
use crate::{PATIENCE, report};

const SAMPLES: usize = 101;
const PERIOD: Duration = Duration::from_micros(3);

pub fn hurry(plic: Plic) {
    let (tick, limit) = (
        timer::nanoseconds(1),
        clock::now() + clock::ticks(PATIENCE / 10),
    );
    let set = || match clock::now() {
        now if now < limit => timer::set((now + clock::ticks(PERIOD)) / tick),
        _ => timer::stop(),
    };
    let handler = || {
        if let Some(interrupt) = plic.acknowledge() {
            set();
            plic.end(interrupt);
        }
    };
    set();
    let mut times = interrupt::with_handler(handler, || {
        [(); SAMPLES].map(|()| {
            let start = clock::now();
            plic.page().read(THRESHOLD);
            clock::now() - start
        })
    });
    timer::stop();
    report(format_args!("hurried_read"), &mut times);
}
