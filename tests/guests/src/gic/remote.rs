//! Runs steps of a scenario on another core.

use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use septum_guest::start::{self, MAX_CPUS, this_cpu};
use septum_guest::tree::Tree;
use septum_guest::{psci, timer};

use crate::rig::{PATIENCE, Rig};
use crate::transcript::see;

struct Job<'a> {
    tree: Tree,
    /// What to run, or nothing to turn the core off.
    step: Option<&'a (dyn Fn(Rig) + Sync)>,
}

/// Each core's job. The core empties its slot when it has finished with the job.
static JOBS: [AtomicPtr<()>; MAX_CPUS] = [const { AtomicPtr::new(null_mut()) }; MAX_CPUS];

/// Waits for jobs without WFI, which would take an interrupt to end and so disturb the scenario.
pub extern "C" fn serve_jobs() {
    let slot = &JOBS[this_cpu()];
    let mut rig = None;
    loop {
        let posted = || Some(slot.load(Acquire)).filter(|job| !job.is_null());
        let Some(job) = timer::poll(PATIENCE, posted) else {
            continue;
        };
        // SAFETY: `Remote::post` keeps the job alive until the slot is emptied below.
        let Job { tree, step } = unsafe { job.cast::<Job>().read() };
        if let Some(step) = step {
            step(*rig.get_or_insert_with(|| Rig::for_this_cpu(tree)));
        }
        slot.store(null_mut(), Release);
        if step.is_none() {
            return;
        }
    }
}

/// Another core, running.
pub struct Remote {
    cpu: usize,
    tree: Tree,
}

impl Remote {
    /// Starts core `cpu`, with its CPU interface on.
    #[track_caller]
    pub fn start(rig: Rig, cpu: usize) -> Self {
        see(start::cpu(cpu, serve_jobs) as u32, psci::SUCCESS as u32);
        let remote = Self {
            cpu,
            tree: rig.tree,
        };
        remote.run(|_| {});
        remote
    }

    #[track_caller]
    fn post(&self, step: Option<&(dyn Fn(Rig) + Sync)>, meanwhile: impl FnOnce()) {
        let (slot, mut job) = (
            &JOBS[self.cpu],
            Job {
                tree: self.tree,
                step,
            },
        );
        slot.store((&raw mut job).cast(), Release);
        meanwhile();
        // Longer than the other core's own patience, so that it gets to say what it was missing.
        let finished = timer::poll(2 * PATIENCE, || slot.load(Acquire).is_null().then_some(()));
        assert!(finished.is_some(), "core {} does not answer", self.cpu);
    }

    /// Runs `step` there, and waits for it.
    #[track_caller]
    pub fn run(&self, step: impl Fn(Rig) + Sync) {
        self.post(Some(&step), || {});
    }

    /// Runs `step` there and `meanwhile` here. Only one of them may write to the transcript.
    #[track_caller]
    pub fn run_beside(&self, step: impl Fn(Rig) + Sync, meanwhile: impl FnOnce()) {
        self.post(Some(&step), meanwhile);
    }

    /// Has the core turn itself off.
    #[track_caller]
    pub fn stop(self) {
        self.post(None, || {});
        see(
            timer::poll(PATIENCE, || psci::is_off(self.cpu).then_some(())).is_some(),
            true,
        );
    }
}
