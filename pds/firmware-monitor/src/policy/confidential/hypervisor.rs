//! The hypervisor's calls.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::PAGE;
use septum_protocols::riscv::cove::*;

use super::memory::{Arena, entry, pages};
use super::promotion::Promotion;
use super::slot::{EMPTY, FREE, TAKEN};
use super::{Confidential, answer};
use crate::hart::{Hart, Mode};
use crate::partition::Partition;
use crate::pmp::config::{R, W};
use crate::policy::Served;
use crate::sbi::{
    self, ALREADY_STARTED, Call, FAILED, INVALID_ADDRESS, INVALID_PARAM, NO_SHMEM, NOT_SUPPORTED,
};
use crate::view::{Overlay, Reach};

/// What the hypervisor may reach.
///
/// Another hart may convert more meanwhile. That has nothing confidential in it before this hart
/// obeys the conversion, which it does only after the exit in hand.
pub struct Hypervisor<'a> {
    pub partition: &'a Partition<'a>,
    reach: Reach<'a>,
}

impl<'a> Hypervisor<'a> {
    fn with(hart: &'a Hart, partition: &'a Partition, arenas: [Range<u64>; MAX_VMS]) -> Self {
        let mut overlay = Overlay::default();
        (overlay.carved.iter_mut().zip(arenas)).for_each(|(carved, arena)| *carved = (arena, 0));
        let (grants, pmp, mode) = (partition.grants, &hart.pmp, Mode::Supervisor);
        let reach = Reach {
            grants,
            pmp,
            overlay,
            mode,
            data_mode: Some(mode),
        };
        Self { partition, reach }
    }

    fn new(hart: &'a Hart, partition: &'a Partition) -> Self {
        let shared = &partition.shared.vms;
        Self::with(hart, partition, shared.lock.with(|| shared.arenas()))
    }

    /// Checks that a range is RAM of its own.
    pub fn check(&self, range: Range<u64>) -> Result<(), u64> {
        // The firmware's RAM comes first, so a range that starts above it stays above it.
        let is_private = self
            .reach
            .grant(range.start)
            .is_some_and(|it| it.private != 0);
        let is_own =
            is_private && self.partition.ram.contains(&range) && self.reach.covers(range, R | W);
        is_own.then_some(()).ok_or(INVALID_ADDRESS)
    }
}

/// So many pages, from an address.
fn counted(base: u64, count: u64) -> Result<Range<u64>, u64> {
    pages(
        base,
        count
            .checked_mul(PAGE)
            .filter(|&size| size != 0)
            .ok_or(INVALID_PARAM)?,
    )
}

impl Confidential {
    pub(super) fn serve(&mut self, hart: &mut Hart, partition: &Partition, call: &Call) -> Served {
        let [first, second, third, fourth, fifth, _] = call.arguments;
        let outcome = match (call.extension, call.function) {
            (COVH, RUN_TVM_VCPU) if second == 0 => match self.enter(hart, partition, first) {
                Ok(()) => return Served::Done,
                Err(error) => Err(error),
            },
            (COVI, INJECT_TVM_CPU) if second == 0 => return Served::ByBroker,
            (COVH, RUN_TVM_VCPU) | (COVI, INJECT_TVM_CPU) => Err(INVALID_PARAM),
            (COVH, DESTROY_TVM) => match partition.shared.vms.take(first) {
                Ok(slot) => {
                    slot.leave(EMPTY);
                    // That resets its devices.
                    return Served::ByBroker;
                }
                Err(error) => Err(error),
            },
            (COVH, GET_TSM_INFO) => describe(&Hypervisor::new(hart, partition), first, second),
            (COVH, CONVERT_PAGES) => {
                counted(first, second).and_then(|it| convert(hart, partition, it))
            }
            (COVH, RECLAIM_PAGES) => counted(first, second).and_then(|it| reclaim(partition, it)),
            // A conversion does not return before every hart has made its fence.
            (COVH, GLOBAL_FENCE | LOCAL_FENCE) => Ok(0),
            (COVH, PROMOTE_TO_TVM) if second | fourth == 0 => self.promote(hart, partition, third),
            (COVH, ADD_TVM_SHARED_PAGES) if third == 0 => lend(
                &Hypervisor::new(hart, partition),
                first,
                [second, fifth],
                fourth,
            ),
            (sbi::NACL, nacl::PROBE_FEATURE) => Ok(0),
            (sbi::NACL, nacl::SET_SHMEM) => {
                self.set_registers(hart, partition, [first, second, third])
            }
            _ => Err(NOT_SUPPORTED),
        };
        answer(hart, outcome)
    }

    fn set_registers(
        &mut self,
        hart: &Hart,
        partition: &Partition,
        arguments: [u64; 3],
    ) -> Result<u64, u64> {
        self.registers = match arguments {
            [u64::MAX, u64::MAX, 0] => None,
            [base, 0, 0] => {
                Hypervisor::new(hart, partition).check(pages(base, nacl::SIZE)?)?;
                Some(base)
            }
            _ => return Err(INVALID_PARAM),
        };
        Ok(0)
    }

    /// The address of the memory for registers, unless the hypervisor has converted that since.
    pub(super) fn registers(&self, partition: &Partition) -> Result<u64, u64> {
        let (base, shared) = (self.registers.ok_or(NO_SHMEM)?, &partition.shared.vms);
        let overlaps = |arena: Range<u64>| arena.start < base + nacl::SIZE && base < arena.end;
        let is_hidden = shared
            .slots
            .iter()
            .any(|slot| slot.state.load(SeqCst) != FREE && overlaps(slot.arena.get()));
        (!is_hidden).then_some(base).ok_or(NO_SHMEM)
    }

    /// The VM gets the first arena that has none.
    fn promote(&self, hart: &Hart, partition: &Partition, pc: u64) -> Result<u64, u64> {
        let (registers, shared) = (self.registers(partition)?, &partition.shared.vms);
        let index = shared
            .slots
            .iter()
            .position(|slot| slot.take(EMPTY))
            .ok_or(FAILED)?;
        let (slot, id) = (&shared.slots[index], shared.new_id(index));
        let range = slot.arena.get();
        let promotion = Promotion {
            hypervisor: &Hypervisor::new(hart, partition),
            arena: Arena {
                slot,
                ram: partition.ram,
            },
            id,
            hash: Default::default(),
            patience: (range.end - range.start) / PAGE,
            devices: 0,
        };
        let outcome = match partition.is_obeyed(slot.hidden_from.load(SeqCst)) {
            true => promotion.run(registers, pc),
            false => Err(ALREADY_STARTED),
        };
        slot.leave(if outcome.is_ok() { id } else { EMPTY });
        outcome.map(|()| id)
    }
}

/// Writes a `tsm_info`.
fn describe(hypervisor: &Hypervisor, address: u64, size: u64) -> Result<u64, u64> {
    const READY: u64 = 2;
    /// VMs are made in one step, in memory that the hypervisor converts.
    const CAPABILITIES: u64 = 1 << 0 | 1 << 5;
    // The state and the implementation; the version; then no page for a VM, one vCPU, and none for that.
    let words = [READY | sbi::IMPLEMENTATION << 32, 1, CAPABILITIES, 0, 1, 0];
    let length = size_of_val(&words) as u64;
    (size >= length).then_some(()).ok_or(INVALID_PARAM)?;
    let end = address
        .checked_add(length)
        .filter(|_| address.is_multiple_of(8));
    hypervisor.check(address..end.ok_or(INVALID_ADDRESS)?)?;
    for (at, word) in (address..).step_by(8).zip(words) {
        hypervisor.partition.ram.store(at, 8, word);
    }
    Ok(length)
}

fn convert(hart: &Hart, partition: &Partition, range: Range<u64>) -> Result<u64, u64> {
    let shared = &partition.shared.vms;
    shared.lock.with(|| {
        let mut hypervisor = Hypervisor::with(hart, partition, shared.arenas());
        hypervisor.check(range.clone())?;
        hypervisor.reach.overlay.carved[MAX_VMS] = (range.clone(), 0);
        let free = shared
            .slots
            .iter()
            .find(|slot| slot.state.load(SeqCst) == FREE);
        let slot = (hypervisor
            .reach
            .compile(partition.extras.missing_entries)
            .and(free))
        .ok_or(FAILED)?;
        slot.arena.set(range);
        slot.leave(TAKEN);
        partition.announce();
        slot.hidden_from.store(partition.epoch(), SeqCst);
        slot.leave(EMPTY);
        Ok(0)
    })
}

/// Takes only a whole arena, and zeroes it.
fn reclaim(partition: &Partition, range: Range<u64>) -> Result<u64, u64> {
    let shared = &partition.shared.vms;
    let take = || {
        shared
            .slots
            .iter()
            .find(|slot| slot.arena.get() == range && slot.take(EMPTY))
    };
    let slot = shared.lock.with(take).ok_or(INVALID_ADDRESS)?;
    partition.ram.zero(range);
    slot.leave(FREE);
    partition.announce();
    Ok(0)
}

/// Maps pages of the hypervisor's where a VM has asked for some, and has none yet.
fn lend(
    hypervisor: &Hypervisor,
    vm: u64,
    [base, address]: [u64; 2],
    count: u64,
) -> Result<u64, u64> {
    let (frames, range) = (counted(base, count)?, counted(address, count)?);
    hypervisor.check(frames.clone())?;
    let slot = hypervisor.partition.shared.vms.take(vm)?;
    let arena = Arena {
        slot,
        ram: hypervisor.partition.ram,
    };
    let outcome = arena
        .entries(range, |found| found == entry::SHARED)
        .map(|places| {
            for (place, frame) in places.zip(frames.step_by(PAGE as usize)) {
                place.store(entry::new(frame, entry::DATA | entry::SHARED), Relaxed);
            }
        });
    slot.leave(vm);
    outcome.map(|()| 0)
}
