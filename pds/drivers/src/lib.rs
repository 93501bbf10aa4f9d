//! The driver of a network card or a medium. Its clients are the back ends of shared devices.

#![no_std]
#![cfg(target_os = "none")]
#![forbid(unsafe_code)]

mod card;
mod gem;
mod hardware;
mod medium;
mod sdhci;
mod virtio;

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use septum_back_ends::pd::beat;
use septum_protocols::driver::{IRQ, Model};
use septum_protocols::served::{PULSE, link};
use septum_protocols::status::Lack;
use septum_protocols::virtio::wiring::PARENT;
use septum_runtime::memory::{self, PdAddress};
use septum_runtime::{Channel, ChannelSet, Handler};

use crate::card::Frames;
use crate::gem::Gem;
use crate::hardware::{Registers, table};
use crate::medium::Ranges;
use crate::sdhci::Sdhci;

/// A device, with its clients.
trait Driver {
    /// Does all that can be done now. `is_tick` says that health has notified it, as that does four times
    /// a second.
    fn tend(&mut self, is_tick: bool) -> Result<(), Lack>;
    /// Whether the client on a link is to be notified.
    fn take_news(&mut self, link: usize) -> bool;
}

/// The PD.
pub struct Pd<'a> {
    driver: &'a mut dyn Driver,
    /// Until health has notified it, its device may not be set up for it.
    may_start: bool,
}

impl Handler for Pd<'_> {
    fn notified(&mut self, channels: ChannelSet) {
        let is_tick = channels.contains(Channel::new(PARENT));
        self.may_start |= is_tick;
        if is_tick {
            beat();
        }
        if self.may_start {
            let lack = self.driver.tend(is_tick).err();
            let word = memory::atomics::<AtomicU32>(PdAddress(PULSE + 4));
            word.store(lack.map_or(0, |it| it as u32 + 1), Relaxed);
            for link in (0..table().links as usize).filter(|&it| self.driver.take_news(it)) {
                Channel::new(link::CHANNELS + link).notify();
            }
        }
        if channels.contains(Channel::new(IRQ)) {
            Channel::new(IRQ).irq_ack();
        }
    }
}

/// Makes the PD for the device that its table describes, and has it `run`.
pub fn start<R>(run: impl FnOnce(Pd) -> R) -> R {
    let table = table();
    septum_runtime::configure(table.kernel);
    let registers = Registers::at(table.offset.into());
    let driver: &mut dyn Driver = match Model::from_number(table.model).expect("no such model") {
        Model::VirtioNet => &mut Frames::new(virtio::Net::open),
        Model::VirtioBlock => &mut Ranges::new(virtio::Block::open),
        Model::Gem => &mut Frames::new(|| Gem::open(registers)),
        Model::Sdhci => &mut Ranges::new(|| Sdhci::open(registers)),
        Model::Sd4hc => &mut Ranges::new(|| Sdhci::open(registers.after(0x200))),
    };
    let may_start = false;
    run(Pd { driver, may_start })
}
