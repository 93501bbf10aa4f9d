//! The table of emulated windows. Each trapped access is looked up here, and nowhere else.

use septum_protocols::address::GuestPhys;
use septum_protocols::config::{MAX_DOORBELLS, MAX_EMULATED, Window};

use crate::ids::{BackEndId, DoorbellId};
use crate::table::Table;

/// The most blocks of registers that an interrupt controller has.
pub const MAX_FRAMES: usize = 2;
/// The last two are for the watchdog and the gate.
const CAPACITY: usize = MAX_FRAMES + MAX_EMULATED + MAX_DOORBELLS + 2;

/// The device that a doorbell looks like: one for which a stock Linux has a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoorbellModel {
    /// See [`super::pl061`].
    Pl061,
    /// See [`super::sifive_gpio`].
    SifiveGpio,
    /// See [`super::designware_gpio`].
    #[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
    DesignwareGpio,
}

/// Who answers the accesses in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Target<Frame> {
    /// A block of the interrupt controller's registers.
    Controller(Frame),
    /// A doorbell.
    Doorbell(DoorbellId, DoorbellModel),
    /// The watchdog.
    Watchdog,
    /// Another PD, which is asked over its channel.
    BackEnd(BackEndId),
}

/// An address that is in a window.
#[derive(Clone, Copy, Debug)]
pub struct Place<Frame> {
    /// Who answers.
    pub target: Target<Frame>,
    /// The address.
    pub address: GuestPhys,
    /// Its offset in the window.
    pub offset: u64,
}

/// A partition's windows. Those that it does not use are empty, and come last.
#[derive(Debug)]
pub struct Windows<Frame>([(Window, Target<Frame>); CAPACITY]);

impl<Frame: Copy> Windows<Frame> {
    /// The controller's `frames` come first, since most accesses are to those.
    pub fn new(
        table: Table,
        frames: [Option<(Window, Frame)>; MAX_FRAMES],
        model: DoorbellModel,
    ) -> Self {
        let frames = frames.into_iter().flatten();
        let emulated = table.config.emulated.into_iter();
        let doorbells = table.doorbells();
        let mut all = (frames.map(|(window, frame)| (window, Target::Controller(frame))))
            .chain(emulated.map(|window| (window, Target::BackEnd(BackEndId::VMM))))
            .chain(doorbells.map(|(id, bell)| (bell.window, Target::Doorbell(id, model))))
            .chain([(table.config.watchdog, Target::Watchdog)])
            .chain([(table.config.gate.window, Target::BackEnd(BackEndId::GATE))])
            .filter(|(window, _)| window.size != 0);
        let unused = (Window::default(), Target::Watchdog);
        Self(core::array::from_fn(|_| all.next().unwrap_or(unused)))
    }

    /// What is at an address.
    #[inline(always)] // For the target for a read of the distributor.
    pub fn find(&self, address: GuestPhys) -> Option<Place<Frame>> {
        let &(window, target) = (self.0.iter()).find(|it| it.0.offset(address.0).is_some())?;
        Some(Place {
            target,
            address,
            offset: address.0.wrapping_sub(window.base),
        })
    }
}

#[cfg(test)]
mod tests {
    use septum_protocols::config;
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn a_full_table_keeps_every_window_and_nothing_between() {
        let mut pages = (0..).map(|page| Window {
            base: page * 0x2000,
            size: 0x1000,
        });
        let mut next = || pages.next().unwrap();
        let mut config = config::Broker::new_zeroed();
        let frames = ['a', 'b'].map(|frame| Some((next(), frame)));
        (config.vcpus, config.watchdog) = (1, next());
        config.emulated.fill_with(&mut next);
        (config.doorbells.iter_mut()).for_each(|bell| bell.window = next());
        config.gate.window = next();
        let model = DoorbellModel::Pl061;
        let windows = Windows::new(Table::check(&config).unwrap(), frames, model);

        let targets = ['a', 'b'].map(Target::Controller).into_iter();
        let targets = (targets.chain([Target::Watchdog]))
            .chain([Target::BackEnd(BackEndId::VMM); MAX_EMULATED])
            .chain(DoorbellId::all().map(|id| Target::Doorbell(id, model)))
            .chain([Target::BackEnd(BackEndId::GATE)]);
        for (target, base) in targets.zip((0..).step_by(0x2000)) {
            let last = windows.find(GuestPhys(base + 0xfff)).unwrap();
            assert_eq!((last.target, last.offset), (target, 0xfff));
            assert!(windows.find(GuestPhys(base + 0x1000)).is_none());
        }
    }
}
