//! What the compiled code does not show: how often each loop goes round, and what a system leaves unused.
//!
//! These are the assumptions of every bound on a path. A loop that has no statement leaves its path with
//! no bound.

mod delivery;
mod kernel;
mod library;

pub use delivery::DELIVERY;
pub use kernel::{BESIDE_A_CALL, BESIDE_A_LINE, KERNEL};

use septum_protocols::wiring::MAX_VCPUS;

use crate::binary::Function;

/// What the bounds for one core depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scale {
    /// The core's PDs and vCPUs.
    pub threads: u64,
    /// Those of the whole system.
    pub all_threads: u64,
    /// The vCPUs of the largest partition that has the core.
    pub vcpus: u64,
    /// The most shared lines of such a partition, real and emulated.
    pub lines: u64,
    /// Those of all partitions.
    pub all_lines: u64,
    /// The system's shared memories, each of which may have a doorbell.
    pub doorbells: u64,
    /// The most members of one shared memory.
    pub members: u64,
    /// The pages of registers of all attachable devices.
    pub attachable_pages: u64,
    /// Whether a guest anywhere in the system has the real CPU interface of a GIC.
    pub has_direct: bool,
    /// Whether a partition on the core has `<firmware>`.
    pub has_firmware: bool,
    /// Whether the core has time windows.
    pub has_windows: bool,
    /// Whether each switch between those empties its caches.
    pub flushes: bool,
}

pub type Depends<T> = fn(&Scale) -> T;

/// How often the loops of one function go round, in one call. Loops inside one another count together.
#[derive(Clone, Copy)]
pub enum Rounds {
    Fixed(u64),
    By(Depends<u64>),
    /// One for each word that its caller asks it to move, and one for each odd byte at the two ends.
    BySize,
    /// It waits for another core or for a device. A path counts one round, and leaves the wait out.
    Waits,
    /// It runs only at boot, or to report a crash, for as long as this says.
    Apart(&'static str),
}

/// The end of a file's path, some of its functions, and what holds for each of them.
pub type Statement<T> = (&'static str, &'static str, T);

pub struct Statements {
    pub loops: &'static [Statement<Rounds>],
    /// How often some functions are called in a whole path, however many loops have a call of one.
    pub calls: &'static [Statement<Depends<u64>>],
    /// Functions that a path never enters, if the condition holds. With no name, all those in a folder.
    pub unused: &'static [Statement<Depends<bool>>],
    /// Those that one kind of path never enters.
    pub left_out: &'static [Statement<()>],
}

fn is_about<T>(&(file, names, _): &Statement<T>, function: &Function) -> bool {
    let is_named = |name: &str| function.name == name || function.is_mangled(name);
    match names {
        "" => function.file.contains(file),
        _ => function.file.ends_with(file) && names.split(' ').any(is_named),
    }
}

impl Statements {
    pub fn without(&self, left_out: &'static [Statement<()>]) -> Self {
        Self { left_out, ..*self }
    }

    pub fn rounds(&self, function: &Function) -> Option<Rounds> {
        let mut all = self.loops.iter().chain(library::LOOPS);
        Some(all.find(|it| is_about(it, function))?.2)
    }

    pub fn calls(&self, function: &Function, scale: &Scale) -> Option<u64> {
        Some(self.calls.iter().find(|it| is_about(it, function))?.2(
            scale,
        ))
    }

    pub fn is_unused(&self, function: &Function, scale: &Scale) -> bool {
        (self.unused.iter()).any(|it| is_about(it, function) && it.2(scale))
            || self.left_out.iter().any(|it| is_about(it, function))
    }
}

/// How many calls of a function can be open at once, for each that may come to call itself.
pub fn nesting(function: &Function) -> Option<u64> {
    const RECURSIVE: &[Statement<u64>] = &[
        // Each but the last takes another vCPU's list registers, and the last returns at once.
        ("gic/lists.rs", "take", MAX_VCPUS as u64 + 1),
        // It puts a carriage return in front.
        ("console/src/screen.rs", "append", 2),
        // One for each level of a VM's tables.
        ("confidential/promotion.rs", "copy_table", 5),
    ];
    Some(RECURSIVE.iter().find(|it| is_about(it, function))?.2)
}
