//! The RISC-V broker, against a model of the PLIC.

mod board;
mod rig;

use std::sync::atomic::Ordering::Relaxed;

use septum_gic::plic::Register::{self, *};
use septum_protocols::riscv::{cause, sbi};
use septum_protocols::status::{Cause, Order, Refusal};
use septum_protocols::vmm::{Exit, RequestKind};

use crate::board::{Plic, SOURCES};
use crate::rig::*;

const CLAIM: Register = Claim {
    context: CONTEXTS[0],
};

fn plic(rig: &Rig) -> std::cell::RefMut<'_, Plic> {
    rig.broker.partition.machine.plic.borrow_mut()
}

/// All of the PLIC that is not the partition's, and any foreign bit in its own contexts.
fn foreign(mut plic: Plic) -> Plic {
    for source in DEVICES {
        plic.write(Priority { source }, 0);
        plic.pending.remove(&source);
        plic.claimed.remove(&source);
        for context in CONTEXTS {
            let enable = Enable {
                context,
                word: source / 32,
            };
            let others = plic.read(enable) & !(1 << (source % 32));
            plic.write(enable, others);
            plic.write(Threshold { context }, 0);
        }
    }
    plic
}

#[test]
fn a_hostile_guest_neither_sees_nor_changes_anything_foreign() {
    let (mut rig, mut random) = (Rig::new(false), fastrand::Rng::with_seed(6));
    // The neighbour has the real sources that share their numbers with the virtual ones, too.
    for source in (1..SOURCES).filter(|source| !DEVICES.contains(source)) {
        let mut plic = plic(&rig);
        plic.write(Priority { source }, 5);
        plic.write(
            Enable {
                context: 1,
                word: source / 32,
            },
            !0,
        );
        plic.pending.insert(source);
        plic.claimed.extend(random.bool().then_some(source));
    }
    plic(&rig).write(Threshold { context: 1 }, 2);
    let before = foreign(plic(&rig).clone());
    let is_own = |source| DEVICES.contains(&source) || [UART, BELL].contains(&source);
    let mut claims = 0;
    for _ in 0..20_000 {
        let source = [random.u32(..SOURCES), random.u32(..1024), 11, 40][random.usize(..4)];
        let (context, word) = (random.u32(..7), source / 32);
        let choices = [
            Priority { source },
            Pending { word },
            Enable { context, word },
            Threshold { context },
            Claim { context },
        ];
        let register = choices[random.usize(..choices.len())];
        plic(&rig).pending.insert(DEVICES[random.usize(..2)]);
        match random.u8(..200) {
            0 => {
                rig.order(Order::Stop);
                rig.restart();
            }
            1..100 => rig.write(register, [source, random.u32(..), 0][random.usize(..3)]),
            _ => match (register, rig.read(register)) {
                (_, 0) => {}
                (Priority { .. }, _) => assert!(is_own(source)),
                (Pending { .. } | Enable { .. }, bits) => {
                    assert!((0..32).all(|bit| bits >> bit & 1 == 0 || is_own(word * 32 + bit)));
                }
                (Threshold { .. }, _) => assert!(CONTEXTS.contains(&context)),
                (Claim { .. }, claimed) => {
                    assert!(CONTEXTS.contains(&context) && DEVICES.contains(&claimed));
                    claims += 1;
                }
            },
        }
        assert_eq!(
            rig.broker.partition.machine.signals.map(|(open, _)| open),
            [false; 2]
        );
    }
    assert_eq!(foreign(plic(&rig).clone()), before);
    assert!(claims > 10, "the guest has hardly had its own sources");
}

#[test]
fn physical_and_virtual_sources_are_claimed_in_one_order() {
    let mut rig = Rig::new(true);
    for (source, priority) in [(UART, 2), (11, 2), (40, 3), (BELL, 3)] {
        rig.enable(source, priority);
    }
    plic(&rig).pending.extend(DEVICES);
    rig.notify(BELL_CHANNEL);
    rig.request(RequestKind::Raise, UART.into());
    assert_eq!(rig.read(Pending { word: 1 }), 0b11 << 8);
    assert_eq!([(); 5].map(|()| rig.read(CLAIM)), [40, BELL, UART, 11, 0]);
    // The level is still high, and the edge is used up.
    for source in [40, BELL, UART, 11] {
        rig.write(CLAIM, source);
    }
    assert_eq!([(); 2].map(|()| rig.read(CLAIM)), [UART, 0]);
    assert!(plic(&rig).claimed.is_empty());
}

#[test]
fn a_level_is_a_request_that_only_a_claim_takes_back() {
    let mut rig = Rig::new(true);
    rig.enable(UART, 1);
    for during_the_handler in [false, true] {
        rig.request(RequestKind::Raise, UART.into());
        rig.request(RequestKind::Lower, UART.into());
        assert_eq!(rig.read(CLAIM), UART);
        if during_the_handler {
            rig.request(RequestKind::Raise, UART.into());
            rig.request(RequestKind::Lower, UART.into());
        }
        rig.write(CLAIM, UART);
        assert_eq!(rig.read(CLAIM), 0);
    }
}

#[test]
fn a_context_traps_only_while_a_virtual_source_needs_it_to() {
    let mut rig = Rig::new(true);
    rig.notify(BELL_CHANNEL);
    assert_eq!(rig.broker.partition.machine.signals, [(true, 0); 2]);
    rig.enable(BELL, 4);
    assert_eq!(
        rig.broker.partition.machine.signals,
        [(false, 4), (true, 0)]
    );
    let context = CONTEXTS[0];
    rig.write(Threshold { context }, 4);
    assert_eq!(rig.read(CLAIM), BELL);
    // A context in which it is disabled cannot complete it.
    rig.write(Claim { context: 5 }, BELL);
    assert_eq!(
        rig.broker.partition.machine.signals,
        [(false, 0), (true, 0)]
    );
    rig.write(CLAIM, BELL);
    assert_eq!(rig.broker.partition.machine.signals, [(true, 0); 2]);
}

#[test]
fn a_restart_leaves_nothing_claimed_pending_or_enabled() {
    let mut rig = Rig::new(true);
    for source in [11, 40, BELL] {
        rig.enable(source, 1);
    }
    plic(&rig).pending.extend(DEVICES);
    rig.notify(BELL_CHANNEL);
    assert_eq!(rig.read(CLAIM), 11);
    assert_eq!(rig.call(sbi::SRST, 0, [1, 0, 0]), None);
    assert_eq!(rig.restart().0, Cause::Reset);
    assert_eq!(*plic(&rig), Plic::default());
    assert_eq!(rig.read(Pending { word: 1 }), 0);
    assert_eq!(rig.broker.partition.machine.signals, [(true, 0); 2]);
}

#[test]
fn a_vmm_raises_only_its_uarts_line() {
    let mut rig = Rig::new(true);
    for source in [BELL, 11, 12, UART] {
        rig.request(RequestKind::Raise, source.into());
    }
    rig.request(RequestKind::Inject, 12);
    let pending = [0, 1].map(|word| rig.read(Pending { word }));
    assert_eq!(pending, [1 << UART, 0]);
    rig.order(Order::Count);
    let refused = |why: Refusal| rig.pages.status.counts.refused[why as usize].load(Relaxed);
    let reasons = [
        Refusal::NotEmulated,
        Refusal::NotOwned,
        Refusal::NeverRaised,
    ];
    assert_eq!(reasons.map(refused), [2, 1, 1]);
}

#[test]
fn addresses_go_through_the_guests_tables() {
    const VIRTUAL: u64 = 0xffff_ffff_c020_3000;
    for (mode, levels) in [(8, 3), (9, 4), (10, 5)] {
        let mut rig = Rig::new(true);
        rig.write(Priority { source: 11 }, 6);
        let satp = mode << 60 | RAM >> 12;
        let set = |rig: &mut Rig, level: u64, address: u64, bits: u64| {
            let at = (levels - 1 - level) * 0x1000 + (VIRTUAL >> (12 + 9 * level)) % 512 * 8;
            let entry = (address >> 2 | bits).to_le_bytes();
            rig.broker.partition.machine.ram[at as usize..][..8].copy_from_slice(&entry);
        };
        (1..levels).for_each(|level| set(&mut rig, level, RAM + (levels - level) * 0x1000, 1));
        assert_eq!(rig.access(VIRTUAL + 44, LOAD, satp), Some(u64::MAX));
        set(&mut rig, 0, PLIC, 7);
        assert_eq!(rig.access(VIRTUAL + 44, LOAD, satp), Some(6));
        set(&mut rig, 1, 0x200_0000, 7);
        assert_eq!(rig.access(VIRTUAL + 8, STORE, satp), None);
        assert_eq!(rig.restart(), (Cause::StrayWrite, 0x200_3008));
        set(&mut rig, 1, RAM + RAM_SIZE, 1);
        assert_eq!(rig.access(VIRTUAL, LOAD, satp), None);
        assert_eq!(rig.restart(), (Cause::StrayRead, RAM + RAM_SIZE + 3 * 8));
    }
}

#[test]
fn only_a_plain_aligned_access_is_emulated() {
    let mut rig = Rig::new(true);
    let load = |instruction: u64| instruction << 32 | cause::LOAD_ACCESS;
    // Misaligned, `ld`, `flw` and `lr.d`: each is the guest's own fault.
    for (offset, described) in [
        (2, LOAD),
        (0, load(0x0005_b003)),
        (0, load(0x0005_2007)),
        (0, load(0x1005_b52f)),
    ] {
        assert_eq!(rig.access(PLIC + offset, described, 0), Some(u64::MAX));
        let left = rig.broker.partition.machine.left_to_guest.take();
        assert_eq!(left, Some((0, PLIC + offset)));
    }
    assert_eq!(rig.access(PLIC, cause::INSTRUCTION_ACCESS, 0), None);
    assert_eq!(rig.restart(), (Cause::StrayFetch, PLIC));
    for (value, rung) in [(1, 0), (2, BELL_CHANNEL)] {
        rig.broker.partition.machine.operand = value;
        assert!(rig.access(BELL_PAGE + 0xc, STORE, 0).is_some());
        assert_eq!(rig.broker.partition.machine.notified & BELL_CHANNEL, rung);
    }
}

#[test]
fn only_an_own_hart_can_be_started_and_only_in_own_ram() {
    let mut rig = Rig::new(true);
    for (hart, entry, outcome) in [
        (0, RAM, sbi::INVALID_PARAM),
        (3, RAM, sbi::INVALID_PARAM),
        (1 << 32 | 2, RAM, sbi::INVALID_PARAM),
        (1, RAM, sbi::ALREADY_AVAILABLE),
        (2, RAM + RAM_SIZE, sbi::INVALID_ADDRESS),
        (2, RAM + 8, sbi::SUCCESS),
        (2, RAM, sbi::ALREADY_AVAILABLE),
    ] {
        let got = rig.call(sbi::HSM, sbi::HART_START, [hart, entry, 7]);
        assert_eq!(got, Some(outcome), "hart {hart} at {entry:#x}");
    }
    assert_eq!(rig.broker.partition.machine.started[1..], [(1, RAM + 8, 7)]);
    assert_eq!(rig.call(sbi::HSM, sbi::HART_STOP, [0; 3]), None);
    assert_eq!(rig.pages.status.stops.load(Relaxed), 0);
}

#[test]
fn the_debug_console_stays_inside_the_guests_buffer() {
    let mut rig = Rig::new(true);
    let last = RAM + RAM_SIZE - 2;
    for buffer in [[3, last, 0], [!0, last, 0], [1, RAM - 1, 0], [1, RAM, 1]] {
        let got = rig.call(sbi::DBCN, sbi::CONSOLE_READ, buffer);
        assert_eq!(got, Some(sbi::INVALID_PARAM));
    }
    assert_eq!(rig.call(sbi::DBCN, sbi::CONSOLE_READ, [2, last, 0]), None);
    let answers = [b'o', b'k', b'!'].map(|byte| rig.request(RequestKind::Answer, byte.into()));
    assert_eq!(answers, [None, Some(2), None]);
    assert_eq!(rig.call(sbi::DBCN, sbi::CONSOLE_READ, [2, last, 0]), None);
    assert_eq!(rig.request(RequestKind::Answer, 0x100), Some(0));

    assert_eq!(rig.call(sbi::DBCN, sbi::CONSOLE_WRITE, [2, last, 0]), None);
    for (byte, outcome) in [(b'o', None), (b'k', Some(2))] {
        let (address, value) = (sbi::CONSOLE_ADDRESS, byte.into());
        let exit = rig.pages.to_vmm.vcpus[0].exit();
        assert_eq!(exit, Some(Exit::Write { address, value }));
        assert_eq!(rig.request(RequestKind::Answer, 99), outcome);
    }
}
