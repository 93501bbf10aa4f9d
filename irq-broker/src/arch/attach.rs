//! Devices that the guest attaches and detaches, and the numbers that it gives their interrupts.

use septum_protocols::attestation::Registration;
use septum_protocols::calls::Error;
use septum_protocols::config::source;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;

use crate::controller::Controller;
use crate::host::Host;
use crate::ids::{AttachableId, FunctionId};
use crate::partition::Partition;
use crate::table::{Spi, Table};

/// What the guest holds.
#[derive(Debug, Default)]
pub struct Attachments {
    devices: Set<AttachableId>,
    /// The guest's number for each interrupt that it has registered.
    lines: [[Option<VirtIrq>; FunctionId::COUNT]; AttachableId::COUNT],
}

/// The device that the guest calls `number`.
fn attachable(table: Table, number: u64) -> Result<AttachableId, Error> {
    let id = AttachableId::new(number).filter(|&id| table.config.attachable[id].channel != 0);
    id.ok_or(Error::InvalidParameter)
}

impl Attachments {
    /// Whether the partition has any device to attach.
    pub fn are_possible(table: Table) -> bool {
        attachable(table, 0).is_ok()
    }

    pub fn devices(&self) -> Set<AttachableId> {
        self.devices
    }

    fn attached(&self, table: Table, number: u64) -> Result<AttachableId, Error> {
        let id = attachable(table, number)?;
        (self.devices.contains(id).then_some(id)).ok_or(Error::NotAttached)
    }

    pub fn attach<M: Host, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        number: u64,
    ) -> Result<(), Error> {
        let id = attachable(guest.table, number)?;
        if !guest.machine.attach(id) {
            return Err(Error::Busy);
        }
        self.devices.insert(id);
        Ok(())
    }

    /// The guest chooses the number and the priority. The board file says which line is meant.
    pub fn register<M: Host, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        caller: VcpuId,
        [device, function, number, priority]: [u64; 4],
    ) -> Result<(), Error> {
        let (config, device) = (guest.table.config, self.attached(guest.table, device)?);
        let function = FunctionId::new(function).ok_or(Error::InvalidParameter)?;
        let spi = Spi::check(&config.attachable[device].lines[function]);
        let spi = spi.filter(|spi| number < config.gic_lines && C::can_show(spi.irq, number));
        let (Some(spi), Ok(priority)) = (spi, priority.try_into()) else {
            return Err(Error::InvalidParameter);
        };
        let (irq, registered) = (VirtIrq(number as u32), &mut self.lines[device][function]);
        if registered.is_some() {
            return Err(Error::InUse);
        }
        let adopted =
            (guest.controller).adopt(&mut guest.machine, caller, Spi { irq, ..spi }, priority);
        adopted.ok_or(Error::InUse)?;
        *registered = Some(irq);
        Ok(())
    }

    pub fn detach<M: Host, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        number: u64,
    ) -> Result<(), Error> {
        self.give_up(guest, self.attached(guest.table, number)?);
        Ok(())
    }

    pub fn detach_all<M: Host, C: Controller<M>>(&mut self, guest: &mut Partition<M, C>) {
        self.devices.for_each(|id| self.give_up(guest, id));
    }

    fn give_up<M: Host, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        id: AttachableId,
    ) {
        // The lines go first: ending one acknowledges it, which only its owner may do.
        for irq in self.lines[id].iter_mut().filter_map(Option::take) {
            guest.controller.disown(&mut guest.machine, irq);
        }
        guest.machine.detach(id);
        self.devices.remove(id);
    }

    /// The registered lines as a report lists them, apart from their priorities.
    pub fn registrations(&self, table: Table) -> impl Iterator<Item = Registration> {
        self.devices.flat_map(move |device| {
            FunctionId::all().filter_map(move |function| {
                Some(Registration {
                    intid: self.lines[device][function]?.0 as u16,
                    physical: table.config.attachable[device].lines[function].intid as u16,
                    source: source::ATTACHED,
                    device: device.index() as u8,
                    function: function.index() as u8,
                    priority: 0,
                })
            })
        })
    }
}
