//! The partitions that this one manages, and its own updates.
//!
//! ```ignore
//! let mut control = Managed::find(tree, "control").unwrap();
//! if control.client.status(|_| {})?.faults > 3 {
//!     control.client.stop()?;
//! }
//! ```

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

pub use septum_management::*;

use crate::arch;
use crate::shared::{Doorbell, SharedMemory, words};
use crate::tree::Tree;

impl Link for Doorbell {
    fn ring(&mut self) {
        Doorbell::ring(*self);
    }

    fn pause(&mut self) {
        arch::relax();
    }
}

/// A partition for which this one has a `<manages>`.
pub struct Managed {
    /// Its name.
    pub name: &'static str,
    /// The calls. Each spins until its answer; give it another [`Link`] to sleep instead.
    pub client: Client<'static, Doorbell>,
}

impl Managed {
    /// Every one, in the tree's order.
    pub fn all(tree: Tree) -> impl Iterator<Item = Self> {
        let nodes = tree.nodes().filter(|node| node.is("septum,management"));
        nodes.filter_map(move |node| {
            let SharedMemory {
                name,
                words,
                doorbell,
                ..
            } = SharedMemory::new(tree, node)?;
            let (mailbox, link) = (Mailbox::new(words)?, doorbell?);
            let client = Client { mailbox, link };
            Some(Self { name, client })
        })
    }

    /// The one with this name.
    pub fn find(tree: Tree, name: &str) -> Option<Self> {
        Self::all(tree).find(|it| it.name == name)
    }
}

/// This partition's `<update>`.
#[derive(Clone, Copy)]
pub struct Update {
    /// The version of the guest that runs.
    pub version: u64,
    word: &'static AtomicU64,
}

impl Update {
    /// It, if the partition has one.
    pub fn find(tree: Tree) -> Option<Self> {
        let node = tree.find("septum,update")?;
        Some(Self {
            version: u64::from_be_bytes(node.property("version")?.try_into().ok()?),
            word: words(node)?.first()?,
        })
    }

    /// Says that the guest works, which ends its trial if it is on one. This is a single store.
    pub fn confirm(self) {
        self.word.store(self.version, SeqCst);
    }
}
