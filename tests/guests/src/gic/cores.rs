//! Interrupts across cores.

use septum_guest::gic::{Bits, GICD_ITARGETSR, GICD_SGIR, IPRIORITYR, Interrupt};
use septum_guest::start::{self, this_cpu};
use septum_guest::{interrupt, psci, timer};
use septum_test_guests::EDGES;

use crate::devices::{self, Source};
use crate::order::{self, MIXED};
use crate::remote::{Remote, serve_jobs};
use crate::rig::State::{Active, ActiveAndPending, Inactive, Pending};
use crate::rig::{PATIENCE, Rig};
use crate::transcript::see;

/// What acknowledging SGI `line` from core `source` gives. Only GICv2 tells the source.
fn sgi_from(rig: Rig, line: u32, source: usize) -> Interrupt {
    Interrupt(if rig.version() == 2 {
        (source as u32) << 10 | line
    } else {
        line
    })
}

/// From each core to each set of cores.
pub fn sgi_targets(rig: Rig) {
    const LINE: u32 = 9;
    let others = [Remote::start(rig, 1), Remote::start(rig, 2)];
    let on = |cpu: usize, step: &(dyn Fn(Rig) + Sync)| match cpu {
        0 => step(rig),
        _ => others[cpu - 1].run(step),
    };
    let expect = |source, targets: u8| {
        for cpu in 0..3 {
            on(cpu, &|rig| {
                if targets >> cpu & 1 != 0 {
                    let interrupt = rig.take(LINE);
                    see(interrupt.0, sgi_from(rig, LINE, source).0);
                    rig.end(interrupt);
                }
                rig.expect_none();
            });
        }
    };
    (0..3).for_each(|cpu| on(cpu, &|rig| rig.enable(LINE, 0x80)));
    for source in 0..3 {
        // Cores 3 to 7 do not exist.
        for targets in [0, 1, 2, 3, 4, 5, 6, 7, 0xf8] {
            on(source, &|rig| rig.send(LINE, targets));
            expect(source, targets);
        }
        on(source, &|rig| rig.broadcast(LINE));
        expect(source, 7 & !(1 << source));
        if rig.version() == 2 {
            const TO_SELF: u32 = 2 << 24;
            on(source, &|rig| {
                rig.distributor.write(GICD_SGIR, TO_SELF | LINE)
            });
            expect(source, 1 << source);
        }
    }
}

/// GICv2 keeps an SGI pending once for each source, and active for one at a time. GICv3 has a
/// single pending state.
pub fn sgi_sources(rig: Rig) {
    const LINE: u32 = 6;
    const GICD_SPENDSGIR: usize = 0xf20;
    let others = [Remote::start(rig, 1), Remote::start(rig, 2)];
    rig.enable(LINE, 0x80);
    rig.pend(LINE);
    let interrupt = rig.take(LINE);
    others[0].run(|rig| rig.send(LINE, 1));
    rig.await_state(LINE, ActiveAndPending);
    rig.expect_none();
    rig.end(interrupt);
    let interrupt = rig.take(LINE);
    see(interrupt.0, sgi_from(rig, LINE, 1).0);
    rig.end(interrupt);
    if rig.version() == 3 {
        return;
    }

    // Which source comes first is not fixed.
    let serve_sources = |count| {
        (0..count).fold(0u8, |sources, _| {
            let interrupt = rig.take(LINE);
            rig.expect_none();
            rig.end(interrupt);
            sources | 1 << (interrupt.0 >> 10)
        })
    };
    let sources = rig.distributor.at(GICD_SPENDSGIR + LINE as usize);
    rig.pend(LINE);
    others
        .iter()
        .for_each(|other| other.run(|rig| (0..2).for_each(|_| rig.send(LINE, 1))));
    timer::poll(PATIENCE, || (sources.read8(0) == 0b111).then_some(()));
    see(sources.read8(0), 0b111);
    see(serve_sources(3), 0b111);
    see(sources.read8(0), 0);
    sources.write8(0, 0b110);
    see(serve_sources(2), 0b110);
}

/// Two cores wake each other from WFI. One lost wake-up stops both.
pub fn sgi_ping_pong(rig: Rig) {
    const ROUNDS: u32 = 500;
    let catch = |rig: Rig| loop {
        if let Some(interrupt) = rig.acknowledge() {
            rig.end(interrupt);
            return interrupt.line();
        }
        interrupt::wait();
    };
    let enable = |rig: Rig| (0..16).for_each(|line| rig.enable(line, 0x80));
    let other = Remote::start(rig, 1);
    enable(rig);
    other.run(enable);
    other.run_beside(
        |rig| (0..ROUNDS).for_each(|_| rig.send(15 - catch(rig), 1)),
        || {
            for line in (0..ROUNDS).map(|round| round % 16) {
                rig.send(line, 2);
                see(catch(rig), 15 - line);
            }
        },
    );
    other.run(Rig::expect_idle);
}

pub fn retarget_pending(rig: Rig) {
    let other = Remote::start(rig, 1);
    let lines = &EDGES[..7];
    rig.enable_rising(lines);
    for (rank, &line) in lines.iter().enumerate() {
        rig.pend_all(lines);
        rig.route(line, 1);
        other.run(|rig| rig.serve(line));
        rig.serve_falling(&lines[rank + 1..]);
        rig.serve_falling(&lines[..rank]);
        rig.expect_none();

        // And back, from a core that has been offered it.
        rig.pend(line);
        other.run(|rig| rig.await_first(line));
        rig.route(line, 0);
        rig.serve(line);
        other.run(Rig::expect_none);
    }
}

/// An active line is still ended where it was taken, and next comes on its new core.
pub fn retarget_active(rig: Rig) {
    let other = Remote::start(rig, 1);
    let line = EDGES[4];
    rig.enable(line, 0x80);
    rig.pend(line);
    let interrupt = rig.take(line);
    rig.route(line, 1);
    other.run(|rig| rig.await_state(line, Active));
    rig.pend(line);
    // QEMU's GICv2 would hand an SPI to a second core while it is active on the first.
    if rig.version() == 3 {
        other.run(Rig::expect_none);
    }
    rig.end(interrupt);
    rig.expect_none();
    other.run(|rig| rig.serve(line));
    rig.await_state(line, Inactive);
}

pub fn retarget_device(rig: Rig) {
    let other = Remote::start(rig, 1);
    let source = Source::gpio(rig);
    let line = source.line();
    rig.enable(line, 0x80);
    for _ in 0..3 {
        rig.route(line, 1);
        source.drive(true);
        other.run(|rig| source.serve(rig));
        rig.expect_none();

        source.drive(true);
        other.run(|rig| rig.await_first(line));
        rig.route(line, 0);
        let interrupt = rig.take(line);

        // Still high at its end, so it comes again, on the other core.
        rig.route(line, 1);
        rig.end(interrupt);
        other.run(|rig| source.serve(rig));
        other.run(Rig::expect_none);
        rig.expect_none();
    }
}

/// One core sees and changes the state of a line that another has been offered or has taken.
pub fn remote_states(rig: Rig) {
    let other = Remote::start(rig, 1);
    let line = EDGES[6];
    other.run(|rig| rig.enable(line, 0x80));
    let offer = || {
        rig.pend(line);
        other.run(|rig| rig.await_first(line));
        rig.await_state(line, Pending);
    };
    // The next offer shows that the other core has caught up with the changes before it.
    let marker = EDGES[7];
    other.run(|rig| rig.enable(marker, 0xc0));
    let expect_withdrawn = || {
        rig.pend(marker);
        other.run(|rig| {
            rig.await_first(marker);
            rig.serve(marker);
        });
    };

    offer();
    rig.unpend(line);
    expect_withdrawn();
    offer();
    rig.strobe(Bits::ClearEnable, line);
    expect_withdrawn();
    rig.strobe(Bits::SetEnable, line);
    other.run(|rig| see(rig.take(line).0, line));
    rig.await_state(line, Active);
    rig.pend(line);
    rig.await_state(line, ActiveAndPending);
    other.run(|rig| {
        rig.end(Interrupt(line));
        rig.serve(line);
    });
    rig.await_state(line, Inactive);
}

/// Priority order holds on a second core, whichever core pends the lines.
pub fn remote_order(rig: Rig) {
    let other = Remote::start(rig, 1);
    let lines = [EDGES[8], 2, EDGES[1], EDGES[11], 14, 0, EDGES[4], 8];
    other.run(|rig| rig.enable_rising(&lines));
    for line in lines {
        if line < 16 {
            rig.send(line, 2)
        } else {
            rig.pend(line)
        }
    }
    other.run(|rig| {
        lines
            .into_iter()
            .for_each(|line| rig.await_state(line, Pending));
        rig.await_first(lines[7]);
        rig.serve_falling(&lines);

        rig.enable_rising(&MIXED);
        rig.pend_all(&MIXED);
        rig.await_first(MIXED[9]);
        rig.serve_falling(&MIXED);
        order::nesting(rig);
        rig.expect_idle();
    });
}

pub fn remote_timer(rig: Rig) {
    let other = Remote::start(rig, 1);
    rig.enable(timer::LINE, 0x80);
    other.run(devices::timer);
    other.run(devices::timer_wakes);
    other.run(Rig::expect_idle);
}

/// Each core has its own SGIs and PPIs.
pub fn private_lines(rig: Rig) {
    const LINE: u32 = 20;
    let other = Remote::start(rig, 2);
    let priority = |rig: Rig| rig.block(LINE).read8(IPRIORITYR + LINE as usize);
    rig.enable(LINE, 0x40);
    rig.pend(LINE);
    other.run(|rig| {
        if rig.version() == 2 {
            see(rig.distributor.read8(GICD_ITARGETSR), 1 << this_cpu());
        }
        see(rig.bit(Bits::SetEnable, LINE), false);
        rig.expect_state(LINE, Inactive);
        rig.enable(LINE, 0x90);
        rig.expect_none();
        rig.pend(LINE);
        rig.serve(LINE);
        rig.strobe(Bits::ClearEnable, LINE);
        see(priority(rig), 0x90);
    });
    see(priority(rig), 0x40);
    rig.serve(LINE);
}

/// An SPI waits for its core to come back on.
pub fn off_and_on(rig: Rig) {
    let line = EDGES[3];
    rig.enable(line, 0x80);
    rig.route(line, 1);
    see(
        start::cpu(5, serve_jobs) as u32,
        psci::INVALID_PARAMETERS as u32,
    );
    for _ in 0..3 {
        see(psci::is_off(1), true);
        rig.pend(line);
        rig.expect_none();

        let other = Remote::start(rig, 1);
        see(psci::is_off(1), false);
        see(start::cpu(1, serve_jobs) as u32, psci::ALREADY_ON as u32);
        other.run(|rig| {
            rig.serve(line);
            rig.enable(4, 0x80);
            devices::timer_wakes(rig);
        });
        rig.send(4, 2);
        other.run(|rig| {
            rig.serve(4);
            rig.expect_idle();
        });
        other.stop();
    }
}
