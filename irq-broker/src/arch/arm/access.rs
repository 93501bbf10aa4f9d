//! Decodes a guest's aborts: its loads, stores and fetches outside its memory.

use septum_protocols::PAGE;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::extension::register::FAULT_ADDRESS;
use septum_protocols::id::VcpuId;
use septum_protocols::status::Cause;
use septum_protocols::syndrome::{LONG, SPSR_AARCH32, Syndrome};

use super::a64;
use super::exception::{self, Exception};
use super::machine::{Guest, Machine};
use super::transfer::{Lanes, Progress, Transfer};
use crate::controller::gic::Frame;
use crate::devices::windows::Target;
use crate::host::Resumption;
use crate::partition::Stop;

/// The words of a vCPU's fault.
#[derive(Clone, Copy)]
pub struct Abort {
    pub vcpu: VcpuId,
    pub pc: GuestVirt,
    pub address: GuestPhys,
    pub is_fetch: bool,
    pub syndrome: Syndrome,
}

impl Abort {
    /// Deals with it. If it begins a transfer, `go_on` does the rest.
    pub fn emulate<M: Machine>(
        self,
        guest: &mut Guest<M>,
        go_on: impl FnOnce(&mut Guest<M>, Progress),
    ) -> Result<(), Stop> {
        let (vcpu, syndrome) = (self.vcpu, self.syndrome);
        if self.is_fetch {
            return self.refuse(guest, Cause::StrayFetch);
        }
        let Some(place) = guest.windows.find(self.address) else {
            let cause = if syndrome.is_write() {
                Cause::StrayWrite
            } else {
                Cause::StrayRead
            };
            return self.refuse(guest, cause);
        };
        if let Target::Controller(Frame::Distributor | Frame::Redistributors) = place.target
            && !guest.machine.is_ready_for_gic_access(vcpu, self.pc)
        {
            guest.resume(vcpu, Resumption::Retry);
            return Ok(());
        }
        let Some(access) = syndrome.access() else {
            let begun = self.begin(guest).map(|progress| go_on(guest, progress));
            return begun.map_or_else(|| self.refuse(guest, Cause::Undecodable), Ok);
        };
        let operand = access
            .write
            .then(|| guest.machine.operand(vcpu, access.register));
        guest.access(vcpu, place, access, operand.unwrap_or(0));
        Ok(())
    }

    /// Decodes an access that needs more than its syndrome. If that can be made whole, this does all
    /// that comes before its first element.
    #[cold]
    fn begin<M: Machine>(self, guest: &mut Guest<M>) -> Option<Progress> {
        let (vcpu, machine) = (self.vcpu, &mut guest.machine);
        let (status, unmarked) = (machine.status(vcpu), self.syndrome.unmarked());
        let is_big_endian = unmarked.is_some();
        let (transfer, is_short) =
            match Syndrome(unmarked.unwrap_or(self.syndrome).0 | LONG).access() {
                _ if self.syndrome.is_table_walk() || self.syndrome.is_cache_maintenance() => {
                    return None;
                }
                _ if status & SPSR_AARCH32 != 0 && !guest.table.has_extensions() => return None,
                Some(access) => (Transfer::of(access), self.syndrome.0 & LONG == 0),
                #[cfg(not(feature = "portable"))]
                None if status & SPSR_AARCH32 != 0 => {
                    let (word, is_short) = super::aarch32::fetch(machine, vcpu, self.pc.0, status)?;
                    let read = |number| machine.register(vcpu, number);
                    (super::aarch32::decode(word, status, read)?, is_short)
                }
                None => {
                    let word = machine.instruction(vcpu, self.pc)?;
                    (
                        a64::decode(word, |number| machine.register(vcpu, number))?,
                        false,
                    )
                }
            };
        // The abort's address is that of any one element, and all must be in its page and its window.
        let (faulted, size) = (self.address.0 % PAGE, transfer.size());
        let offset = transfer
            .start
            .map_or(faulted & size.wrapping_neg(), |start| start % PAGE);
        let first = self.address.0 - faulted + offset;
        let place = guest.windows.find(GuestPhys(first))?;
        let last = guest
            .windows
            .find(GuestPhys(first.wrapping_add(size).wrapping_sub(1)))?;
        let is_whole = offset <= faulted && offset + size <= PAGE && last.target == place.target;
        // The halves of a big-endian Q register would have to change places.
        let has_lanes =
            |lanes: Lanes| guest.table.has_extensions() && (lanes.count == 1 || !is_big_endian);
        if !is_whole || !transfer.lanes.is_none_or(has_lanes) {
            return None;
        }
        if let Some((base, value)) = transfer.writeback {
            machine.set_register(vcpu, base, value);
        }
        if is_short {
            allow_for_short(machine, vcpu);
        }
        Some(Progress {
            left: transfer,
            lanes_done: 0,
            place,
            is_big_endian,
        })
    }

    #[cold]
    fn refuse<M: Machine>(self, guest: &mut Guest<M>, cause: Cause) -> Result<(), Stop> {
        let (vcpu, is_write) = (self.vcpu, self.syndrome.is_write());
        // Nothing is cached of an emulated or absent address, so its maintenance is skipped. The
        // embedded kernel itself maintains memory that is read-only.
        if is_write && self.syndrome.is_cache_maintenance() {
            guest.resume(vcpu, Resumption::SKIP);
            return Ok(());
        }
        let is_fetch = self.is_fetch;
        let abort = move |guest: &mut Guest<M>| {
            let has_address = guest.table.has_extensions();
            let address = has_address.then(|| guest.machine.system_register(vcpu, FAULT_ADDRESS));
            let data = Exception::Data { is_write, address };
            exception::take(guest, vcpu, if is_fetch { Exception::Fetch } else { data })
        };
        guest.refuse_access(Stop::at(cause, vcpu, self.pc, self.address.0), abort)
    }
}

/// Moves a vCPU back from an instruction of two bytes, since its completion steps over four.
#[cold]
pub fn allow_for_short(machine: &mut impl Machine, vcpu: VcpuId) {
    let (pc, status) = (machine.pc(vcpu).0, machine.status(vcpu));
    machine.jump(vcpu, pc.wrapping_sub(2), status);
}
