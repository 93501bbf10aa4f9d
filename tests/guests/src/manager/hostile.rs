//! Tries each call for which the manager has no right, and then writes nonsense to the mailbox.

use core::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;
use septum_guest::management::{Call, Link, Question, Refusal, Rights};
use septum_guest::println;

use crate::rig::Rig;

fn rights(rig: &Rig, name: &str) -> Rights {
    let mut nodes = rig.tree.nodes().filter(|it| it.is("septum,management"));
    let node = nodes.find(|it| it.text("label") == Some(name));
    let may = node.and_then(|it| it.property("may")).expect("no rights");
    let has = |(word, _): &(&str, Rights)| may.split(|&it| it == 0).any(|it| it == word.as_bytes());
    (Rights::ALL.into_iter().filter(has)).fold(Rights::default(), |all, (_, it)| all.and(it))
}

pub fn attack(rig: &Rig, name: &str, tries: u64) {
    let (mut client, rights, mut random) = (rig.client(name), rights(rig, name), Rng::with_seed(7));
    let (mailbox, mut doorbell) = (client.mailbox, rig.client(name).link);
    let mut ask = |question| {
        mailbox.ask(question);
        doorbell.ring();
        loop {
            match mailbox.answer() {
                Some(outcome) => return outcome,
                None => core::hint::spin_loop(),
            }
        }
    };
    let mut wild = || random.u64(..) >> random.u32(..64);
    for (word, right) in Rights::ALL.into_iter().filter(|it| !rights.has(it.1)) {
        let calls = (0..64)
            .filter_map(Call::from_number)
            .filter(|it| it.needs() == right);
        let (mut refused, mut leaked) = (0, 0);
        for call in calls.cycle().take(tries as usize) {
            mailbox.data.0[0].store(0, SeqCst);
            let (call, argument, length) = (call.number(), wild() % 2 * wild(), wild() % 2 * 8);
            refused += u64::from(
                ask(Question {
                    call,
                    argument,
                    length,
                }) == Err(Refusal::NoRight),
            );
            leaked += u64::from(mailbox.data.0[0].load(SeqCst) != 0);
        }
        println!("without {word}: {refused} refused, {leaked} leaked");
    }
    // Orders are no attack from a manager that may give them.
    let is_order = |call| {
        matches!(
            Call::from_number(call),
            Some(Call::Stop | Call::Start | Call::Restart | Call::Commit)
        )
    };
    for _ in 0..tries / 10 {
        mailbox.data.0[..100]
            .iter()
            .for_each(|it| it.store(wild(), SeqCst));
        let call = Some(wild() % 16)
            .filter(|&it| !is_order(it))
            .unwrap_or(u64::MAX);
        let _ = ask(Question {
            call,
            argument: wild(),
            length: wild(),
        });
    }
    let is_heard = client
        .call(Call::Standing, 0, 0)
        .err()
        .is_none_or(|it| it == Refusal::NoRight);
    let changes = if rights.has(Rights::STATUS) {
        0
    } else {
        mailbox.changes()
    };
    println!("after nonsense: heard {is_heard}, {changes} changes leaked");
}
