//! The lines of confidential VMs. The partition's hypervisor has the part that a VMM has on Arm: it
//! hears of each interrupt and asks for its injection, which is checked against the record.
//!
//! Only the partition's monitors make these calls, and they name the VM truly.

use core::sync::atomic::Ordering::SeqCst;

use septum_protocols::id::Set;
use septum_protocols::irq::VirtIrq;
use septum_protocols::riscv::cove::{
    self, ALLOW_EXTERNAL_INTERRUPT, COMPLETE, Device, MAX_DEVICES,
};
use septum_protocols::riscv::sbi::{ALREADY_STARTED, DENIED, INVALID_PARAM, SUCCESS};
use septum_protocols::status::Refusal;
use septum_protocols::vmm;

use super::machine::Machine;
use crate::controller::{Controller, Counts};
use crate::ids::ChannelId;
use crate::partition::Partition;
use crate::record::{Event, Moment, Record};

septum_protocols::bounded! {
    /// A device, by its position in the table.
    struct DeviceId(u8) < MAX_DEVICES;
}

#[derive(Clone, Copy, Debug, Default)]
struct Line {
    /// Whether its VM has registered it.
    is_allowed: bool,
    /// Whether it has come, and is not yet acknowledged.
    is_held: bool,
    /// When it came, if it waits to be injected.
    recorded: Option<Moment>,
}

/// The line of each device.
#[derive(Debug, Default)]
pub struct Lines {
    each: [Line; MAX_DEVICES],
    now: Moment,
    pub counts: Counts,
    pub refused: [u64; Refusal::ALL.len()],
}

fn devices<M: Machine>(machine: &M) -> impl Iterator<Item = (DeviceId, &'static Device)> + use<M> {
    let all = DeviceId::all().zip(&machine.extras().devices);
    all.take_while(|(_, device)| device.pages.size != 0)
}

/// Those that a VM has.
fn devices_of<M: Machine>(
    machine: &M,
    vm: u64,
) -> impl Iterator<Item = (DeviceId, &'static Device)> {
    devices(machine)
        .filter(move |&(id, _)| vm != 0 && machine.vm_devices().owners[id].load(SeqCst) == vm)
}

fn is_listed(shared: &cove::Devices, id: DeviceId) -> bool {
    shared.listed.load(SeqCst) >> id.index() & 1 != 0
}

impl Lines {
    /// Records the interrupts among some notifications as simultaneous, and tells the hypervisor.
    pub fn record<M: Machine, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        channels: Set<ChannelId>,
    ) {
        self.now = self.now.next();
        for (id, device) in devices(&guest.machine).filter(|it| it.1.source != 0) {
            let line = &mut self.each[id];
            if channels.contains(ChannelId::field(device.channel.into())) {
                (line.is_held, line.recorded) = (true, line.is_allowed.then_some(self.now));
                if line.is_allowed {
                    self.counts.recorded += 1;
                    guest
                        .controller
                        .ring(&mut guest.machine, VirtIrq(device.source));
                }
            }
        }
    }

    /// Serves the hypervisor's request.
    pub fn inject(&mut self, machine: &mut impl Machine, [vm, _, source]: [u64; 3]) -> u64 {
        let Err(refusal) = self.check(machine, vm, source) else {
            self.counts.delivered += 1;
            return SUCCESS;
        };
        if let Some(count) = self.refused.get_mut(refusal as usize) {
            *count += 1;
        }
        match refusal {
            Refusal::NotOwned => INVALID_PARAM,
            Refusal::NoRoom => ALREADY_STARTED,
            _ => DENIED,
        }
    }

    /// A VM has room for one injection, until it claims that.
    fn check(&mut self, machine: &impl Machine, vm: u64, source: u64) -> Result<(), Refusal> {
        let allowed = || devices_of(machine, vm).filter(|&(id, _)| self.each[id].is_allowed);
        allowed()
            .find(|it| u64::from(it.1.source) == source)
            .ok_or(Refusal::NotOwned)?;
        let (mut record, shared) = (Record::EMPTY, machine.vm_devices());
        for (id, device) in allowed() {
            if let Some(moment) = self.each[id].recorded {
                let (irq, place) = (VirtIrq(device.source), id.index() as u16);
                record.insert(Event {
                    priority: 0,
                    moment,
                    needs_request: true,
                    irq,
                    place,
                });
            }
        }
        let room = usize::from(!allowed().any(|(id, _)| is_listed(shared, id)));
        let mut permit = record.check(vmm::Lines::from_iter([source as u16]), room)?;
        if let Some(admitted) = record.admit(&mut permit) {
            let id = DeviceId::field(admitted.place().into());
            self.each[id].recorded = None;
            shared.listed.fetch_or(1 << id.index(), SeqCst);
        }
        Ok(())
    }

    /// Serves a VM that allows, denies or completes a source.
    pub fn serve_vm(
        &mut self,
        machine: &mut impl Machine,
        function: u64,
        [source, vm, _]: [u64; 3],
    ) -> u64 {
        let is_meant =
            |(_, device): &(_, &Device)| source != 0 && u64::from(device.source) == source;
        let Some((id, device)) = devices_of(machine, vm).find(is_meant) else {
            return INVALID_PARAM;
        };
        let line = &mut self.each[id];
        match function {
            ALLOW_EXTERNAL_INTERRUPT if line.is_allowed => return SUCCESS,
            ALLOW_EXTERNAL_INTERRUPT => line.is_allowed = true,
            COMPLETE
                if line.is_allowed
                    && line.recorded.is_none()
                    && !is_listed(machine.vm_devices(), id) => {}
            COMPLETE => return DENIED,
            _ => {
                self.withdraw(machine, id);
                return SUCCESS;
            }
        }
        if core::mem::take(&mut line.is_held) {
            machine.acknowledge(ChannelId::field(device.channel.into()));
        }
        SUCCESS
    }

    fn withdraw(&mut self, machine: &impl Machine, id: DeviceId) {
        (self.each[id].is_allowed, self.each[id].recorded) = (false, None);
        machine
            .vm_devices()
            .listed
            .fetch_and(!(1 << id.index()), SeqCst);
    }

    /// Resets the devices of the VMs that are gone, and leaves them to others.
    #[cold]
    pub fn release(&mut self, machine: &mut impl Machine, is_gone: impl Fn(u64) -> bool) {
        for (id, device) in devices(machine) {
            let owner = &machine.vm_devices().owners[id];
            if Some(owner.load(SeqCst)).is_some_and(|vm| vm != 0 && is_gone(vm)) {
                self.withdraw(machine, id);
                machine.reset_device(device);
                owner.store(0, SeqCst);
            }
        }
    }
}
