//! Installs payloads 0, 1, …, whose versions are 1, 2, …. The manager dies once during each, one small
//! step later each time, and goes on in its next life. A shared memory keeps its place.

use core::sync::atomic::Ordering::SeqCst;

use septum_guest::println;
use septum_guest::shared::SharedMemory;

use crate::rig::Rig;

pub fn run(rig: &Rig, name: &str, count: u64) {
    let memory = SharedMemory::all(rig.tree).find(|it| it.name == "notes");
    let [next, tried, fuse, deaths, laps, failed] = memory
        .and_then(|it| it.words.first_chunk())
        .expect("no notes");
    let mut client = rig.client(name);
    for number in next.load(SeqCst)..count {
        if tried.load(SeqCst) == number {
            let steps = fuse.load(SeqCst);
            for word in [tried, fuse, deaths] {
                word.store(word.load(SeqCst) + 1, SeqCst);
            }
            rig.fuse.set(Some(steps));
            client.update(rig.payload(number)).expect("refused");
            // It has outlived every step.
            rig.fuse.set(None);
            fuse.store(0, SeqCst);
            deaths.store(deaths.load(SeqCst) - 1, SeqCst);
            laps.store(laps.load(SeqCst) + 1, SeqCst);
        } else if rig.settled(&mut client).version <= number {
            client
                .update(rig.payload(number))
                .expect("refused after a death");
        }
        let has_failed = rig.settled(&mut client).version != number + 1;
        failed.store(failed.load(SeqCst) + u64::from(has_failed), SeqCst);
        next.store(number + 1, SeqCst);
    }
    let [deaths, laps, failed] = [deaths, laps, failed].map(|it| it.load(SeqCst));
    println!(
        "{count} updates, {failed} rolled back; {deaths} deaths, in {laps} laps of all the steps"
    );
}
