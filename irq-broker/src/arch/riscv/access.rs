//! Decodes the accesses that a guest's PMP entries have refused.

use septum_protocols::address::GuestVirt;
use septum_protocols::id::VcpuId;
use septum_protocols::riscv::instruction::Transfer;
use septum_protocols::riscv::{BY_FIRMWARE, cause};
use septum_protocols::status::Cause;

use super::machine::Machine;
use super::paging::{Translation, translate};
use crate::controller::Controller;
use crate::devices::windows::Target;
use crate::host::Resumption;
use crate::partition::{Partition, Stop};

pub fn refused<M: Machine, C: Controller<M>>(
    guest: &mut Partition<M, C>,
    vcpu: VcpuId,
    words: [u64; 4],
) -> Result<(), Stop> {
    let [pc, address, described, _] = words;
    emulate(guest, vcpu, words).or_else(|stop| {
        guest.refuse_access(stop, |guest| {
            (described & BY_FIRMWARE == 0).then(|| {
                guest.machine.leave_to_guest(vcpu, pc, address);
                guest.resume(vcpu, Resumption::Retry);
            })
        })
    })
}

fn emulate<M: Machine, C: Controller<M>>(
    guest: &mut Partition<M, C>,
    vcpu: VcpuId,
    [pc, address, described, satp]: [u64; 4],
) -> Result<(), Stop> {
    let stop = |cause, address| Err(Stop::at(cause, vcpu, GuestVirt(pc), address));
    let entry = |place| guest.machine.word(guest.table.in_ram(place, 8)?);
    let address = match translate(satp, GuestVirt(address), entry) {
        Translation::Mapped(address) => address,
        Translation::StrayTable(place) => return stop(Cause::StrayRead, place.0),
        Translation::Unmapped => {
            guest.resume(vcpu, Resumption::Retry);
            return Ok(());
        }
    };
    let stray = match described & 0xff {
        cause::LOAD_ACCESS => Cause::StrayRead,
        cause::STORE_ACCESS => Cause::StrayWrite,
        _ => return stop(Cause::StrayFetch, address.0),
    };
    let Some(place) = guest.windows.find(address) else {
        return stop(stray, address.0);
    };
    // An interrupt controller's registers take only words.
    let is_plain = |&Transfer { access, float }: &Transfer| {
        let is_aligned = address.0 & u64::from(access.size - 1) == 0;
        !float && is_aligned && (access.size == 4 || !matches!(place.target, Target::Controller(_)))
    };
    let Some(transfer) = Transfer::decode((described >> 32) as u32).filter(is_plain) else {
        return stop(Cause::Undecodable, address.0);
    };
    guest.access(vcpu, place, transfer.access, guest.machine.operand());
    Ok(())
}
