//! A partition's gate, as a PD. Its broker starts it again whenever the guest stops.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::{AcqRel, Acquire};

use septum_gate::{Device, Ram, Window};
use septum_protocols::config::MAX_SHARED_DEVICES;
use septum_protocols::virtio::{Gate, wiring};
use septum_protocols::vmm::{Exit, FromVmm, Request, RequestKind, Signals, ToVmm};
use septum_protocols::wiring::{MAX_VCPUS, broker, vmm};
use septum_protocols::{Bits, PAGE};
use septum_runtime::memory::{self, PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, crash, protection_domain};

static TABLE: memory::Table<Gate> = memory::Table::config();

protection_domain!(main = main);

struct Pd<'a> {
    table: &'static Gate,
    devices: &'a mut [Option<Device<'static, Region>>; MAX_SHARED_DEVICES],
    /// The serial number of each vCPU's last exit.
    served: [u32; MAX_VCPUS],
    has_news: bool,
}

fn signals() -> &'static Signals {
    memory::atomics(PdAddress(vmm::FROM_VMM + Signals::OFFSET))
}

fn device(table: &'static Gate, number: usize) -> Option<Device<'static, Region>> {
    let size = (table.banks.iter()).try_fold(0, |size, bank| bank.size.checked_add(size))?;
    let ram = Ram {
        banks: &table.banks,
        bytes: Region::new(PdAddress(broker::GUEST_RAM), size)?,
    };
    let start = wiring::WINDOWS + number as u64 * wiring::WINDOW_SIZE;
    let all = Region::new(PdAddress(start), wiring::WINDOW_SIZE)?;
    let window = Window {
        posts: all.atomics(wiring::POSTS)?,
        replies: all.atomics(wiring::REPLIES)?,
        slots: all.part(wiring::SLOTS, wiring::WINDOW_SIZE - wiring::SLOTS)?,
        causes: signals().causes.get(number)?,
    };
    Some(Device::new(table.devices.get(number)?, ram, window))
}

fn main() -> ! {
    let (table, devices) = (TABLE.get(), &mut [const { None }; MAX_SHARED_DEVICES]);
    for number in (0..MAX_SHARED_DEVICES).filter(|&it| table.devices[it].class != 0) {
        devices[number] = Some(device(table, number).unwrap_or_else(|| crash()));
    }
    let mut pd = Pd {
        table,
        devices,
        served: Default::default(),
        has_news: false,
    };
    pd.notified(ChannelSet(u64::MAX));
    septum_runtime::run(&mut pd)
}

impl Pd<'_> {
    /// Moves a device's data, if there may be some, and brings its line up to date.
    fn tend(&mut self, number: usize, may_move: bool) -> Option<()> {
        let device = self.devices.get_mut(number)?.as_mut()?;
        if may_move && device.serve() {
            Channel::new(wiring::PEERS + number).notify();
        }
        if core::mem::take(&mut device.has_changed_line) {
            signals().changed.fetch_or(1 << number, AcqRel);
            self.has_news = true;
        }
        Some(())
    }

    /// Makes a guest's access, and gives what that loads.
    fn access(&mut self, address: u64, stored: Option<u64>) -> Option<u64> {
        let offset = address.wrapping_sub(self.table.registers);
        let (number, offset) = ((offset / PAGE) as usize, offset % PAGE);
        let device = self.devices.get_mut(number)?.as_mut()?;
        let Some(value) = stored else {
            return Some(device.read(offset));
        };
        let may_move = device.write(offset, value as u32);
        self.tend(number, may_move).map(|()| 0)
    }

    fn answer_exits(&mut self) {
        let mailboxes = &memory::atomics::<ToVmm>(PdAddress(vmm::TO_VMM)).vcpus;
        for (vcpu, mailbox) in mailboxes.iter().enumerate() {
            let serial = mailbox.exit_serial.load(Acquire);
            if core::mem::replace(&mut self.served[vcpu], serial) == serial {
                continue;
            }
            let loaded = match mailbox.exit() {
                Some(Exit::Read { address }) => self.access(address, None),
                Some(Exit::Write { address, value }) => self.access(address, Some(value)),
                _ => continue,
            };
            // The ring has room for an answer to each vCPU.
            memory::atomics::<FromVmm>(PdAddress(vmm::FROM_VMM)).push(Request {
                kind: RequestKind::Answer.number(),
                vcpu: vcpu as u8,
                serial,
                value: loaded.unwrap_or(0),
            });
            self.has_news = true;
        }
    }
}

impl Handler for Pd<'_> {
    fn notified(&mut self, channels: ChannelSet) {
        if channels.contains(Channel::new(wiring::PARENT)) {
            self.answer_exits();
        }
        let by_guest = u64::from(signals().notified.swap(0, AcqRel));
        for number in Bits(by_guest | channels.0 >> wiring::PEERS) {
            self.tend(number, true);
        }
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        core::mem::take(&mut self.has_news).then_some(Channel::new(wiring::PARENT))
    }
}
