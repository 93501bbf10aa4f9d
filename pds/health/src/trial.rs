//! Which slot a guest is loaded from.

/// A partition's slots. A guest that does not come from the good one is on trial, and has one life.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slots {
    /// That of the guest that runs, or else the good one.
    pub current: u8,
    /// That of the last guest that was not on trial.
    pub good: u8,
    /// The one to try at the next start, or 0.
    pub next: u8,
}

impl Slots {
    /// The guest is about to be loaded, from what is then the current one.
    pub fn start(&mut self) {
        if self.next != 0 {
            self.current = core::mem::take(&mut self.next);
        }
    }

    /// Whether the guest that runs has yet to confirm.
    pub fn is_on_trial(&self) -> bool {
        self.current != self.good
    }

    /// The guest has stopped. Says whether that has ended a trial.
    pub fn stop(&mut self) -> bool {
        core::mem::replace(&mut self.current, self.good) != self.good
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_tried_once_unless_it_becomes_good() {
        for (confirms, then) in [(false, 0), (true, 2)] {
            let mut slots = Slots {
                next: 2,
                ..Slots::default()
            };
            assert!(!slots.stop());
            slots.start();
            assert!(slots.current == 2 && slots.is_on_trial());
            if confirms {
                slots.good = slots.current;
            }
            assert_eq!(slots.stop(), !confirms);
            slots.start();
            assert!(slots.current == then && !slots.is_on_trial());
        }
    }
}
