//! A partition that is attacked, and then times its interrupts in the core's cycles.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::time::Duration;

use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, timer};

use super::{Link, ballast, order, sweep};
use crate::arch::{self, IPI, clock, silicon};
use crate::{URGENT, idle};

const SAMPLES: usize = 51;
/// Beyond any trap that setting the timer may take, and the tick of any counter.
const TIMER_LEAD: Duration = Duration::from_micros(50);
/// For an interrupt, and for the rival's attacks.
const PATIENCE: Duration = Duration::from_secs(10);

static PATTERN: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

#[derive(Clone, Copy)]
enum Path {
    Timer,
    Ipi,
    /// To the rival and back.
    Doorbell,
}

struct Meter {
    controller: Controller,
    link: Link,
    /// The interrupts that have come unasked.
    strays: AtomicU64,
}

/// Sweeping `cache` bytes empties the caches.
pub fn meter(tree: Tree, controller: Controller, cache: usize) -> ! {
    let link = Link::all(tree).next().expect("no rival");
    let meter = Meter {
        controller,
        link,
        strays: AtomicU64::new(0),
    };
    let say =
        |name: core::fmt::Arguments, value: u64| println!("trial {} {name} {value}", link.name);
    controller.enable(link.bell.line, URGENT);
    controller.enable(IPI, URGENT);
    controller.end(crate::next_interrupt(controller));

    let word = |at: usize| (at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (PATTERN.iter().enumerate()).for_each(|(at, it)| it.store(word(at), SeqCst));
    meter.tell(order::ATTACK);
    let changed = (PATTERN.iter().enumerate()).filter(|&(at, it)| it.load(SeqCst) != word(at));
    say(format_args!("words_changed"), changed.count() as u64);

    let rate = silicon::cycles_per_1000_ticks();
    say(format_args!("resolution"), rate.div_ceil(1000));
    for (company, wish) in [("alone", order::SLEEP), ("beside_hog", order::HOG)] {
        meter.tell(wish);
        for (name, path) in [
            ("timer", Path::Timer),
            ("ipi", Path::Ipi),
            ("doorbells", Path::Doorbell),
        ] {
            for (state, size) in [("warm", 0), ("cold", cache)] {
                let mut samples = [0; SAMPLES];
                meter.time(path);
                for sample in &mut samples {
                    if size != 0 {
                        sweep(ballast(tree), size);
                        silicon::forget_instructions();
                    }
                    *sample = meter.time(path) * rate / 1000;
                }
                samples.sort_unstable();
                say(
                    format_args!("{name}_{state}_{company}"),
                    samples[SAMPLES / 2],
                );
                say(
                    format_args!("{name}_{state}_{company}_max"),
                    samples[SAMPLES - 1],
                );
            }
        }
    }
    say(format_args!("stray_interrupts"), meter.strays.load(Relaxed));
    // An answer would keep it from sleeping.
    controller.disable(link.bell.line);
    link.order.store(order::FINISH, SeqCst);
    link.bell.ring();
    idle()
}

impl Meter {
    /// Gives the rival an order, and waits until that is in force.
    fn tell(&self, order: u64) {
        self.link.order.store(order, SeqCst);
        self.time(Path::Doorbell);
    }

    /// The ticks of [`clock`] until the handler's first instruction. For the timer they run from the
    /// last instruction before it.
    fn time(&self, path: Path) -> u64 {
        let controller = self.controller;
        let line = match path {
            Path::Timer => timer::LINE,
            Path::Ipi => IPI,
            Path::Doorbell => self.link.bell.line,
        };
        let (start, taken, strays) = (AtomicU64::new(0), AtomicU64::new(u64::MAX), &self.strays);
        let handler = || {
            let entered = silicon::entered();
            let Some(interrupt) = controller.acknowledge() else {
                return;
            };
            match interrupt.line() == line {
                true => taken.store(entered.saturating_sub(start.load(Relaxed)), Relaxed),
                false => _ = strays.fetch_add(1, Relaxed),
            }
            if interrupt.line() == timer::LINE {
                timer::stop();
            }
            controller.end(interrupt);
        };
        match path {
            Path::Timer => controller.enable(timer::LINE, URGENT),
            _ => arch::prepare_to_give_way(controller),
        }
        let limit = timer::now() + timer::ticks(PATIENCE);
        if let Path::Timer = path {
            timer::set(timer::now() + timer::ticks(TIMER_LEAD));
        }
        interrupt::with_handler(handler, || {
            start.store(clock::now(), Relaxed);
            match path {
                Path::Timer => {}
                Path::Ipi => controller.send(IPI, 1),
                Path::Doorbell => self.link.bell.ring(),
            }
            for turn in 1u64.. {
                match path {
                    _ if taken.load(Relaxed) != u64::MAX => break,
                    Path::Timer => start.store(clock::now(), Relaxed),
                    _ => arch::give_way(),
                }
                // On some harts that clock traps, which would count as latency.
                let is_late = turn.is_multiple_of(1 << 20) && timer::now() > limit;
                assert!(!is_late, "an interrupt on line {line} was lost");
            }
        });
        taken.into_inner()
    }
}
