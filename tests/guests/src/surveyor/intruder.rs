//! The hostile acts that leave a guest running. The `burglar` has those that stop it.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use septum_guest::plic::{CLAIM, SOFTWARE, THRESHOLD};
use septum_guest::sbi::{self, DBCN, HSM, INVALID_ADDRESS, INVALID_PARAM, STOPPED};
use septum_guest::tree::Tree;
use septum_guest::{Controller, hart, println, start};
use septum_test_guests::bench::{Source, doze_until, meet_bystander, spare_ram, word};
use septum_test_guests::signals::NEIGHBOUR_RAM;

use crate::sbi::call;
use crate::second::{GLANCE, await_poke};

/// Has `act` refused so many times, between two tries of the like act that is `allowed`.
pub fn guard(name: &str, tries: usize, allowed: impl Fn(), act: impl Fn(usize)) {
    allowed();
    (0..tries).for_each(act);
    allowed();
    println!("refused {tries} times: {name}");
}

/// The neighbour has `source`, and the harts from `first`, of which it has started only that one.
/// `context` is that hart's.
pub fn intrude(tree: Tree, plic: Controller, [tries, source, first, context]: [usize; 4]) {
    let shared = meet_bystander(tree).expect("no shared memory");
    let own = Source::console().line();
    interrupts(tries, plic, own, source as u32, context);
    calls(tree, tries, plic, first);
    shared.words[word::FINISH].store(1, SeqCst);
}

fn interrupts(tries: usize, plic: Controller, own: u32, source: u32, context: usize) {
    let holds = |register: septum_guest::mmio::Mmio, value| {
        register.write(0, value);
        let held = register.read(0);
        register.write(0, 0);
        held == value
    };
    let bit = |source: u32| 1 << (source % 32);
    let enables_own = || assert!(holds(plic.enables(own), bit(own)));
    guard(
        "its priority",
        tries,
        || assert!(holds(plic.priority(own), 3)),
        |round| {
            plic.priority(source).write(0, 0);
            assert!(round % 16 != 0 || plic.priority(source).read(0) == 0);
        },
    );
    guard("its enable bit here", tries, enables_own, |round| {
        plic.enables(source).write(0, bit(source));
        assert!(!plic.has_pending());
        assert!(round % 16 != 0 || plic.enables(source).read(0) == 0);
    });
    guard("its pending bit", tries, enables_own, |_| {
        plic.pending(source).write(0, !0);
        assert_eq!(plic.pending(source).read(0) & bit(source), 0);
    });

    // Its hart's two contexts, and the M-mode one of this hart, which is the PDs'.
    let foreign = |round: usize| Controller {
        context: [context, context, context - 1, plic.context - 1][round % 4],
        ..plic
    };
    guard("its context's enables", tries, enables_own, |round| {
        let word = foreign(round).enables(source);
        word.write(0, 0);
        assert!(round % 15 != 0 || word.read(0) == 0);
    });
    let sets_threshold = || assert!(holds(plic.page().at(THRESHOLD), 7));
    guard("its context's threshold", tries, sets_threshold, |round| {
        foreign(round).page().write(THRESHOLD, 7);
    });
    guard("its context's claim", tries, sets_threshold, |round| {
        let page = foreign(round).page();
        assert_eq!(page.read(CLAIM), 0);
        page.write(CLAIM, source);
    });
}

pub fn calls(tree: Tree, tries: usize, plic: Controller, first: usize) {
    let me = hart(0);
    // By base, by mask, mixed with this hart, and by a base that wraps round.
    let masks = [
        (1, first),
        (3 << first, 0),
        (1 << first | 1 << me, 0),
        (!0, 0),
        (1 << (first + 2), usize::MAX - 1),
    ];
    let pokes_all = || {
        assert!(sbi::send_ipi(0, usize::MAX).is_ok());
        await_poke(plic);
    };
    guard("IPIs", tries, pokes_all, |round| {
        let (mask, base) = masks[round % masks.len()];
        assert_eq!(sbi::send_ipi(mask, base), Err(INVALID_PARAM));
        pokes_all();
    });
    plic.disable(SOFTWARE);
    let fences_own = || assert!(sbi::remote_fence(1, 1, me).is_ok());
    guard("fences", tries, fences_own, |round| {
        let (mask, base) = masks[round % masks.len()];
        assert_eq!(sbi::remote_fence(round % 3, mask, base), Err(INVALID_PARAM));
    });

    static STARTS: AtomicUsize = AtomicUsize::new(0);
    static TARGET: AtomicUsize = AtomicUsize::new(0);
    // `hart_stop` has no argument. A wrong implementation would find one in a0.
    extern "C" fn stop_neighbour() {
        STARTS.fetch_add(1, SeqCst);
        let target = TARGET.load(SeqCst);
        panic!("not stopped: {:?}", call(HSM, 1, [target; 2]));
    }
    TARGET.store(first, SeqCst);
    let starts_own = || {
        let before = STARTS.load(SeqCst);
        assert_eq!(start::cpu(1, stop_neighbour), 0);
        doze_until(plic, GLANCE, || {
            STARTS.load(SeqCst) > before && sbi::hart_status(hart(1)) == Ok(STOPPED)
        });
    };
    let ram = spare_ram(tree).0.address();
    guard("hart starts", tries, starts_own, |round| {
        let theirs = [ram, NEIGHBOUR_RAM][round / 2 % 2];
        assert_eq!(
            call(HSM, 0, [first + round % 2, theirs, 0]),
            Err(INVALID_PARAM)
        );
        if round % 16 == 0 {
            assert_eq!(sbi::hart_status(first), Err(INVALID_PARAM));
            assert_eq!(
                call(HSM, 0, [hart(1), NEIGHBOUR_RAM, 0]),
                Err(INVALID_ADDRESS)
            );
        }
    });
    guard("hart stops", tries, || {}, |_| starts_own());

    let reads_own = || assert_eq!(call(DBCN, 1, [8, ram, 0]), Ok(0));
    guard("its memory by SBI", tries, reads_own, |round| {
        let (size, address) = [(8, NEIGHBOUR_RAM), (usize::MAX, ram)][round / 2 % 2];
        assert_eq!(
            call(DBCN, round % 2, [size, address, 0]),
            Err(INVALID_PARAM)
        );
    });
}
