//! The life of each device that does DMA.
//!
//! ```text
//! Free ─open─► Open ─fault─► Cut
//!  ▲            └───close─────┴─► Resetting ─► Draining ─┐
//!  └─────────────────────────────────────────────────────┘
//! ```
//!
//! A device reaches memory only while it is open. It is opened again only once it is idle, so that
//! no transfer which one guest has started can land in the memory of the next.
//!
//! A PD that owns devices counts as a partition here. It has no broker to ask for them, so they are
//! opened whenever they are free.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::Bits;
use septum_protocols::iommu::{
    Device, Header, MAX_DEVICES, MAX_OWNERS, NONE, PciTree, Placed, Signalling, Table, call, wiring,
};
use septum_protocols::status::{Dma, Trouble};
use septum_protocols::wiring::STRIDE;

use crate::driver::{Access, Bus, Driver, Flaw};
use crate::pci::{self, Failed, Function};

/// More faults than any queue holds. A stream is blocked at its first, so no more can come.
const MOST_FAULTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Blocked and idle.
    Free,
    /// This partition has it.
    Open(usize),
    /// This partition has it, but it has strayed and is blocked.
    Cut(usize),
    /// Blocked, and not to be touched until after this time.
    Resetting(u64),
    /// Blocked, and perhaps still busy.
    Draining,
    /// Never to be opened.
    Broken,
}

/// What the PD works with.
pub struct Parts<'a> {
    /// Its table.
    pub table: &'a Table,
    /// The owners that are PDs, as bits.
    pub drivers: u64,
    /// Where its devices are on PCI.
    pub tree: &'a PciTree,
    /// Where the linker has put things.
    pub placed: Placed,
    /// What it shares with health, for each partition that lists a device.
    pub reports: [Option<&'a Dma>; MAX_OWNERS],
    /// Its address space.
    pub bus: &'a mut dyn Bus,
    /// The IOMMU, if there is one.
    pub driver: Option<&'a mut dyn Driver>,
}

/// Keeps every device to its partition. Times are in milliseconds.
pub struct Warden<'a> {
    parts: Parts<'a>,
    states: [State; MAX_DEVICES],
    /// Set when health has something new to read. The caller clears it.
    pub has_news: bool,
}

impl<'a> Warden<'a> {
    /// Blocks every stream, and sets the devices up.
    pub fn new(mut parts: Parts<'a>) -> Self {
        let started = (parts.driver.as_mut()).map_or(Err(Flaw::Absent), |it| it.start(parts.bus));
        parts.driver.take_if(|_| started.is_err());
        let flaw = started.err().map_or(0, |flaw| flaw as u64);
        let mut warden = Self {
            parts,
            states: [State::Broken; MAX_DEVICES],
            has_news: false,
        };
        if warden.devices().any(|(_, device)| device.slot != NONE) {
            pci::prepare(warden.parts.bus, warden.parts.tree);
        }
        for (index, device) in warden.devices() {
            match warden.set_up(index, device) {
                Ok(()) => warden.states[index] = State::Free,
                Err(trouble) => Bits(device.users.into())
                    .for_each(|partition| warden.report(partition, device, trouble, flaw)),
            }
        }
        warden.tend_drivers(0);
        warden
    }

    fn devices(&self) -> impl Iterator<Item = (usize, &'a Device)> + use<'a> {
        let all = self.parts.table.devices.iter().enumerate();
        all.take_while(|(_, device)| device.users != 0)
    }

    /// The devices that a partition means by `which`.
    fn named(
        &self,
        partition: usize,
        which: u64,
    ) -> impl Iterator<Item = (usize, &'a Device)> + use<'a> {
        self.devices().filter(move |&(index, device)| {
            let name = match device.attachable {
                0 => call::FIXED,
                _ => index as u64 + 1,
            };
            name == which && Bits(device.users.into()).any(|user| user == partition)
        })
    }

    fn set_up(&mut self, index: usize, device: &Device) -> Result<(), Trouble> {
        if self.parts.driver.is_none() && device.unprotected != device.users {
            return Err(Trouble::NoIommu);
        }
        if let Some(function) = Function::of(self.parts.tree, index, device) {
            let masks = function.set_up(self.parts.bus);
            let masks = masks.map_err(|Failed| Trouble::NoDevice)?;
            if device.attachable == 0 {
                let headers = wiring::HEADERS + u64::from(device.users.trailing_zeros()) * STRIDE;
                let header = headers + u64::from(device.slot) * size_of::<Header>() as u64;
                function.describe(self.parts.bus, masks, header);
            }
        }
        Ok(())
    }

    /// Answers [`call::Label::Open`].
    pub fn open(&mut self, partition: usize, which: u64, now: u64) -> bool {
        let mut are_open = None;
        for (index, device) in self.named(partition, which) {
            self.drain(index, device, now);
            let access = match device.unprotected >> partition & 1 {
                0 => Access::Translated {
                    partition,
                    root: self.parts.placed.roots[partition],
                },
                _ => Access::Bypass,
            };
            let opens = self.states[index] == State::Free && self.connect(partition, index, access);
            if opens {
                self.states[index] = State::Open(partition);
            }
            are_open = Some(are_open.unwrap_or(true) && opens);
        }
        self.publish();
        are_open == Some(true)
    }

    /// Answers [`call::Label::Close`].
    pub fn close(&mut self, partition: usize, which: u64, now: u64) {
        for (index, device) in self.named(partition, which) {
            self.take_back(partition, index, device, now);
        }
        self.publish();
    }

    /// Answers a VMM, whose guest has written to the function that it sees in `slot`.
    pub fn signal(&mut self, partition: usize, slot: u64, wanted: Signalling) {
        for (index, device) in self.named(partition, call::FIXED) {
            let is_meant =
                u64::from(device.slot) == slot && self.states[index] == State::Open(partition);
            if let Some(function) =
                Function::of(self.parts.tree, index, device).filter(|_| is_meant)
            {
                function.signal(self.parts.bus, wanted);
            }
        }
    }

    /// Catches up with the hardware, and with health.
    pub fn tend(&mut self, now: u64) {
        self.collect_faults();
        for (index, device) in self.devices() {
            for partition in Bits(u64::from(device.users) & !self.parts.drivers) {
                let report = self.parts.reports[partition];
                if self.has(partition, index)
                    && report.is_some_and(|r| r.abandoned.load(Relaxed) != 0)
                {
                    // Its guest may still be running, with the device's registers mapped.
                    self.connect(partition, index, Access::Blocked);
                    self.states[index] = State::Broken;
                }
            }
            self.drain(index, device, now);
        }
        self.tend_drivers(now);
    }

    fn tend_drivers(&mut self, now: u64) {
        let drivers = self.parts.drivers;
        let reports = self.parts.reports.into_iter().enumerate();
        for (driver, report) in reports.filter(|(driver, _)| drivers >> driver & 1 != 0) {
            if let Some(report) = report.filter(|it| it.abandoned.load(Acquire) != 0) {
                self.close(driver, call::FIXED, now);
                report.abandoned.store(0, Release);
            }
            self.open(driver, call::FIXED, now);
        }
        self.publish();
    }

    fn has(&self, partition: usize, index: usize) -> bool {
        [State::Open(partition), State::Cut(partition)].contains(&self.states[index])
    }

    fn take_back(&mut self, partition: usize, index: usize, device: &Device, now: u64) {
        if !self.has(partition, index) {
            return;
        }
        self.collect_faults();
        if self.states[index] == State::Broken || !self.connect(partition, index, Access::Blocked) {
            return;
        }
        self.states[index] = match Function::of(self.parts.tree, index, device) {
            Some(function) if function.reset(self.parts.bus) => {
                State::Resetting(now + pci::RESET_TIME)
            }
            _ => State::Draining,
        };
        // What it has done since must not be blamed on its next owner.
        self.collect_faults();
        self.drain(index, device, now);
    }

    fn drain(&mut self, index: usize, device: &Device, now: u64) {
        let (state, bus) = (&mut self.states[index], &mut *self.parts.bus);
        // A function may need longer, and then does not answer yet.
        if matches!(*state, State::Resetting(until) if now > until)
            && Function::of(self.parts.tree, index, device)
                .is_some_and(|function| function.set_up(bus).is_ok())
        {
            *state = State::Draining;
        }
        if *state == State::Draining
            && (device.busy == 0 || u64::from(bus.read(device.busy)) & device.busy_mask == 0)
        {
            // The end of its last transfer may have raised its interrupt.
            for write in device.quiesce.iter().take_while(|write| write.address != 0) {
                bus.write(write.address, write.value as u32);
            }
            *state = State::Free;
        }
    }

    /// Changes what a device can reach, and says whether it could.
    fn connect(&mut self, partition: usize, index: usize, access: Access) -> bool {
        let device = &self.parts.table.devices[index];
        let Parts {
            bus, driver, tree, ..
        } = &mut self.parts;
        let outcome = (driver.as_mut().filter(|_| device.stream != NONE)).map_or(Ok(()), |iommu| {
            iommu.connect(*bus, index, device.stream, access)
        });
        let done = outcome.is_ok();
        if let Some(function) = Function::of(tree, index, device) {
            function.enable(*bus, done && access != Access::Blocked);
        }
        if let Err(flaw) = outcome {
            self.states[index] = State::Broken;
            self.report(partition, device, Trouble::NoIommu, flaw as u64);
        }
        done
    }

    fn collect_faults(&mut self) {
        for _ in 0..MOST_FAULTS {
            let Parts { bus, driver, .. } = &mut self.parts;
            let Some(fault) = driver.as_mut().and_then(|iommu| iommu.fault(*bus)) else {
                return;
            };
            let mut behind = self.devices().filter(|(_, device)| device.stream != NONE);
            let culprit = behind.find(|(_, device)| device.stream == fault.stream);
            if let Some((index, device)) = culprit
                && let State::Open(partition) = self.states[index]
            {
                self.states[index] = State::Cut(partition);
                let trouble = match fault.write {
                    true => Trouble::StrayWrite,
                    false => Trouble::StrayRead,
                };
                self.report(partition, device, trouble, fault.address);
                self.connect(partition, index, Access::Blocked);
            }
        }
    }

    /// One unread fault is enough to stop the partition, so a second is dropped.
    fn report(&mut self, partition: usize, device: &Device, trouble: Trouble, address: u64) {
        let has_room = |report: &&Dma| trouble.is_final() || report.trouble.load(Acquire) == 0;
        if let Some(report) = self.parts.reports[partition].filter(has_room) {
            for (to, &byte) in report.device.iter().zip(&device.name) {
                to.store(byte, Relaxed);
            }
            report.address.store(address, Relaxed);
            report.trouble.store(trouble as u32 + 1, Release);
            self.has_news = true;
        }
    }

    /// Tells health which partitions and drivers may start.
    fn publish(&mut self) {
        for (partition, report) in self.parts.reports.iter().enumerate() {
            let Some(report) = report else { continue };
            let mut fixed = self.named(partition, call::FIXED);
            let awaited = match self.parts.drivers >> partition & 1 {
                0 => State::Free,
                _ => State::Open(partition),
            };
            let ready = fixed.all(|(index, _)| self.states[index] == awaited);
            self.has_news |= report.ready.swap(ready.into(), Release) == 0 && ready;
        }
    }
}
