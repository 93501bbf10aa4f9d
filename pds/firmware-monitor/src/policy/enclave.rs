//! Enclaves after Keystone, on top of the sandbox: parts of the guest's RAM that run in S-mode, out
//! of the reach of both the guest and the firmware.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use septum_protocols::PAGE;
use septum_protocols::enclave::{self as call, EXTENSION, MAX_ENCLAVES, error};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::sandbox::Sandbox;
use super::world::{Lock, Stored, World};
use super::{Fpu, Policy, UnaskedEntry};
use crate::hart::{Hart, Mode, Trap, cause};
use crate::partition::Partition;
use crate::pmp::config::{R, RWX, W};
use crate::sbi::{self, A0, Call};
use crate::view::{Overlay, Reach};

/// The states of a [`Slot`]. In all but the first, its memory is hidden.
const FREE: u64 = 0;
const FRESH: u64 = 1;
const RUNNING: u64 = 2;
const STOPPED: u64 = 3;
const ENDED: u64 = 4;

#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Slot {
    state: AtomicU64,
    memory: [AtomicU64; 2],
    buffer: [AtomicU64; 2],
    /// Its [`World`], while it is not running.
    world: Stored,
}

impl Slot {
    fn put(&self, world: World, state: u64) {
        self.world.put(&world);
        self.state.store(state, SeqCst);
    }

    /// Takes it for this hart, if it is in one of some states.
    fn claim(&self, states: &[u64], refusal: u64) -> Result<World, u64> {
        let claim = |state| states.contains(&state).then_some(RUNNING);
        match self.state.fetch_update(SeqCst, SeqCst, claim) {
            Ok(_) => Ok(self.world.get()),
            Err(FREE) => Err(error::INVALID_ID),
            Err(_) => Err(refusal),
        }
    }
}

fn range([start, end]: &[AtomicU64; 2]) -> Range<u64> {
    start.load(SeqCst)..end.load(SeqCst)
}

/// The enclaves of a partition.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub(crate) struct Shared {
    /// Held while a monitor chooses a slot or reads the ranges.
    lock: Lock,
    slots: [Slot; MAX_ENCLAVES],
}

impl Shared {
    pub(crate) fn reset(&self) {
        (self.slots.iter()).for_each(|slot| slot.state.store(FREE, SeqCst));
        self.lock.reset();
    }

    /// Hides every enclave, and leaves the last of the carved ranges unused.
    fn hide(&self, overlay: &mut Overlay) {
        for (carved, slot) in overlay.carved.iter_mut().zip(&self.slots) {
            if slot.state.load(SeqCst) != FREE {
                *carved = (range(&slot.memory), 0);
            }
        }
    }
}

/// The policy.
#[derive(Default)]
pub struct Enclaves {
    sandbox: Sandbox,
    /// The enclave that this hart runs, and the guest that waits for it.
    running: Option<(usize, World)>,
}

/// Whole pages.
fn pages(base: u64, size: u64) -> Result<Range<u64>, u64> {
    let end = base
        .checked_add(size)
        .filter(|_| (base | size).is_multiple_of(PAGE));
    Ok(base..end.ok_or(error::ILLEGAL_ARGUMENT)?)
}

fn create(hart: &Hart, partition: &Partition, arguments: [u64; 6]) -> Result<u64, u64> {
    let [base, size, entry, buffer_base, buffer_size, _] = arguments;
    let (memory, buffer) = (pages(base, size)?, pages(buffer_base, buffer_size)?);
    if !memory.contains(&entry) || entry % 2 != 0 {
        return Err(error::ILLEGAL_ARGUMENT);
    }
    let shared = &partition.shared.enclaves;
    let mut guest = Reach {
        grants: partition.grants,
        pmp: &hart.pmp,
        overlay: Overlay::default(),
        mode: Mode::Supervisor,
        data_mode: Some(Mode::Supervisor),
    };
    shared.hide(&mut guest.overlay);
    let gives = |guest: &Reach, range: &Range<u64>| {
        // The firmware's RAM comes first, so a range that starts above it stays above it.
        let private = guest.grant(range.start).is_some_and(|it| it.private != 0);
        private && partition.ram.contains(range) && guest.covers(range.clone(), R | W)
    };
    if !gives(&guest, &memory) || !buffer.is_empty() && !gives(&guest, &buffer) {
        return Err(error::NOT_ACCESSIBLE);
    }
    guest.overlay.carved[MAX_ENCLAVES] = (memory.clone(), 0);
    if !guest.covers(buffer.clone(), R) {
        return Err(error::ILLEGAL_ARGUMENT);
    }
    let free = (shared.slots.iter()).position(|slot| slot.state.load(SeqCst) == FREE);
    let id = (guest.compile(partition.extras.missing_entries).and(free))
        .ok_or(error::NO_FREE_RESOURCE)?;
    let slot = &shared.slots[id];
    let bounds = slot.memory.iter().chain(&slot.buffer);
    for (to, bound) in bounds.zip([memory.start, memory.end, buffer.start, buffer.end]) {
        to.store(bound, SeqCst);
    }
    // With nothing delegated, every trap comes here and the enclave can mask no interrupt.
    let mut world = World::new_zeroed();
    world.mode = Mode::Supervisor as u64;
    world.registers.pc = entry;
    world.registers.x[A0..A0 + 2].copy_from_slice(&[buffer_base, buffer_size]);
    // The announcement must be there for whoever finds the enclave fresh.
    slot.put(world, RUNNING);
    partition.announce();
    slot.state.store(FRESH, SeqCst);
    Ok(id as u64)
}

impl Enclaves {
    /// Serves the guest. `None` means that an enclave runs now, and gives the answer later.
    fn serve(&mut self, hart: &mut Hart, partition: &Partition) -> Result<Option<u64>, u64> {
        let (shared, request) = (&partition.shared.enclaves, Call::of(hart));
        let [id, argument, ..] = request.arguments;
        let slot = shared.slots.get(id as usize).ok_or(error::INVALID_ID);
        let world = match request.function {
            call::CREATE => {
                return (shared
                    .lock
                    .with(|| create(hart, partition, request.arguments)))
                .map(Some);
            }
            call::DESTROY => {
                slot?.claim(&[FRESH, STOPPED, ENDED], error::NOT_DESTROYABLE)?;
                partition.ram.zero(range(&slot?.memory));
                slot?.put(World::new_zeroed(), FREE);
                partition.announce();
                return Ok(Some(0));
            }
            call::RUN => {
                let mut world = slot?.claim(&[FRESH], error::NOT_FRESH)?;
                world.registers.x[A0 + 2] = argument;
                world
            }
            call::RESUME => slot?.claim(&[STOPPED], error::NOT_RESUMABLE)?,
            _ => return Err(error::PROHIBITED),
        };
        self.running = Some((id as usize, world.swap(hart)));
        partition.await_others();
        Ok(None)
    }

    /// Handles a trap of the running enclave. Unless it goes on, gives its next state and the
    /// guest's answer.
    fn outcome(hart: &mut Hart, trap: Trap) -> Option<(u64, u64, u64)> {
        let request = Call::of(hart);
        if trap.is_interrupt() {
            return Some((STOPPED, error::INTERRUPTED, 0));
        } else if trap.cause == cause::SUPERVISOR_ECALL {
            let value = request.arguments[0];
            let outcome = match (request.extension, request.function) {
                (EXTENSION, call::STOP) => Some((STOPPED, error::STOPPED, value)),
                (EXTENSION, call::EXIT) => Some((ENDED, 0, value)),
                _ => None,
            };
            sbi::answer(hart, outcome.map_or(error::PROHIBITED, |_| 0), 0);
            return outcome;
        } else if hart.context.registers.supervisor.stvec == 0 {
            return Some((ENDED, error::CRASHED, 0));
        }
        hart.enter_supervisor(trap);
        None
    }
}

impl Policy for Enclaves {
    fn trapped(&mut self, hart: &mut Hart, partition: &Partition, trap: Trap) {
        let request = Call::of(hart);
        let probed = (request.extension, request.function, request.arguments[0]);
        if let Some((id, guest)) = self.running {
            if let Some((state, error, value)) = Self::outcome(hart, trap) {
                partition.shared.enclaves.slots[id].put(guest.swap(hart), state);
                self.running = None;
                sbi::answer(hart, error, value);
            }
        } else if trap.cause != cause::SUPERVISOR_ECALL {
            self.sandbox.trapped(hart, partition, trap);
        } else if request.extension == EXTENSION {
            match self.serve(hart, partition) {
                Ok(None) => {}
                Ok(Some(value)) => sbi::answer(hart, 0, value),
                Err(error) => sbi::answer(hart, error, 0),
            }
        } else if probed == (sbi::BASE, sbi::PROBE_EXTENSION, EXTENSION) {
            sbi::answer(hart, 0, 1);
        } else {
            self.sandbox.trapped(hart, partition, trap);
        }
    }

    fn returned(&mut self, hart: &mut Hart, partition: &Partition) -> Result<(), UnaskedEntry> {
        self.sandbox.returned(hart, partition)
    }

    fn overlay(&self, partition: &Partition, firmware: bool) -> Overlay {
        let shared = &partition.shared.enclaves;
        let mut overlay = self.sandbox.overlay(partition, firmware);
        shared.lock.with(|| shared.hide(&mut overlay));
        if let Some((id, _)) = self.running.filter(|_| !firmware) {
            overlay.carved[id].1 = RWX;
            overlay.carved[MAX_ENCLAVES] = (range(&shared.slots[id].buffer), R | W);
            overlay.exclusive = true;
        }
        overlay
    }

    fn guards_fpu(&self) -> bool {
        self.sandbox.guards_fpu()
    }

    fn lend_fpu(&mut self) -> Fpu {
        self.sandbox.lend_fpu()
    }

    fn is_isolated(&self) -> bool {
        self.running.is_some()
    }
}
