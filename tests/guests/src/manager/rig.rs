//! What the manager's steps share.

use core::cell::Cell;
use core::time::Duration;

use septum_guest::management::answers::Standing;
use septum_guest::management::{Client, Link, Managed, Phase};
use septum_guest::shared::Doorbell;
use septum_guest::tree::Tree;
use septum_guest::{Controller, power, timer};
use septum_test_guests::bench::{NORMAL, sleep};

pub struct Rig {
    pub tree: Tree,
    controller: Controller,
    /// The number of small steps after which the manager dies, if it is to.
    pub fuse: Cell<Option<u64>>,
}

/// A link that sleeps, to spare the host's cores.
pub struct Sleepy<'a>(&'a Rig, Doorbell);

impl Link for Sleepy<'_> {
    fn ring(&mut self) {
        self.0.step();
        self.1.ring();
        self.0.step();
    }

    fn pause(&mut self) {
        self.0.sleep(Duration::from_micros(200));
    }
}

impl Rig {
    pub fn new(tree: Tree) -> Self {
        let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
        timer::stop();
        controller.distribute(true);
        controller.enable(timer::LINE, NORMAL);
        let fuse = Cell::new(None);
        Self {
            tree,
            controller,
            fuse,
        }
    }

    pub fn sleep(&self, time: Duration) {
        sleep(self.controller, time);
    }

    fn step(&self) {
        match self.fuse.get() {
            Some(0) => power::reset(),
            left => self.fuse.set(left.map(|it| it - 1)),
        }
    }

    pub fn client(&self, name: &str) -> Client<'static, Sleepy<'_>> {
        let Client { mailbox, link } = Managed::find(self.tree, name).expect("not managed").client;
        let link = Sleepy(self, link);
        Client { mailbox, link }
    }

    /// Waits until the partition is neither on trial nor between lives.
    pub fn settled(&self, client: &mut Client<Sleepy>) -> Standing {
        loop {
            let standing = client.standing().expect("no standing");
            if !standing.is_on_trial()
                && !matches!(standing.phase(), Phase::Starting | Phase::Stopping)
            {
                return standing;
            }
            self.sleep(Duration::from_millis(5));
        }
    }

    /// Reads the payload with this number.
    pub fn payload(&self, number: u64) -> impl FnMut(&mut [u8]) -> usize {
        let chosen = self.tree.node("chosen").expect("no /chosen");
        let [start, end] = ["linux,initrd-start", "linux,initrd-end"].map(|name| {
            let bytes = chosen.property(name).and_then(|it| it.try_into().ok());
            usize::from_be_bytes(bytes.expect("no initrd"))
        });
        // SAFETY: nothing writes the initrd.
        let mut rest = unsafe { core::slice::from_raw_parts(start as *const u8, end - start) };
        let mut next = || {
            let (length, after) = rest.split_first_chunk().expect("no such payload");
            let length = usize::from_le_bytes(*length);
            rest = &after[length.next_multiple_of(8)..];
            &after[..length]
        };
        let mut bytes = (0..=number).map(|_| next()).fold(&[][..], |_, it| it);
        move |buffer| {
            self.step();
            let (piece, after) = bytes.split_at(buffer.len().min(bytes.len()));
            buffer[..piece.len()].copy_from_slice(piece);
            bytes = after;
            piece.len()
        }
    }
}
