//! The SGIs that wait for a vCPU's list registers while its routes are open.
//!
//! Nothing that waits here is more urgent than anything that is pending in a list register. So it
//! is enough to fill those again when the hardware reports that none is pending.

use zerocopy::FromZeros;

use crate::intid::FIRST_PPI;
use crate::{Entry, LIST_REGISTERS};

const SGIS: usize = FIRST_PPI as usize;
const STATE: u32 = Entry::PENDING | Entry::ACTIVE;

/// SGIs of one sender. None of them is in a list register.
#[derive(Clone, Copy, Debug, Default, FromZeros)]
pub struct Queue {
    /// As bits.
    pub sgis: u16,
    /// The number of the vCPU that has sent them, or 0 on a GICv3.
    pub sender: u8,
    len: usize,
    /// Their entries, the most urgent last.
    entries: [u32; SGIS],
}

impl Queue {
    /// Whether none waits.
    pub fn is_empty(&self) -> bool {
        self.sgis == 0
    }

    /// Whether this one waits.
    pub fn has(&self, sgi: Entry) -> bool {
        self.sgis & bit(sgi) != 0
    }

    /// Whether its sender's may wait here.
    pub fn admits(&self, sgi: Entry) -> bool {
        self.is_empty() || self.sender == sgi.source()
    }

    /// Adds one that it admits, and does not have.
    pub fn add(&mut self, sgi: Entry) {
        let mut at = self.len;
        if at >= SGIS {
            return;
        }
        while at > 0 && Entry(self.entries[at - 1]).priority() <= sgi.priority() {
            self.entries[at] = self.entries[at - 1];
            at -= 1;
        }
        self.entries[at] = sgi.0;
        (self.sgis, self.sender, self.len) = (self.sgis | bit(sgi), sgi.source(), self.len + 1);
    }

    /// Gives the list registers after the first to the most urgent SGIs, from the queue or pending
    /// there already. Says whether the order above holds then, and
    /// a listed line is pending if any waits.
    pub fn sort(&mut self, lists: &mut [Entry; LIST_REGISTERS]) -> bool {
        // Each round but the last fills a list register for good.
        for _ in 0..LIST_REGISTERS {
            let Some(next) = self
                .entries
                .get(self.len.wrapping_sub(1))
                .copied()
                .map(Entry)
            else {
                return true;
            };
            let [_, own @ ..] = lists;
            let place = own
                .iter_mut()
                .max_by_key(|listed| self.dispensability(**listed));
            let Some(place) = place.filter(|it| self.dispensability(**it) > next.priority()) else {
                let is_ahead =
                    |it: &Entry| !it.has(Entry::PENDING) || it.priority() <= next.priority();
                return lists.iter().all(is_ahead)
                    && lists.iter().any(|it| it.0 & STATE == Entry::PENDING);
            };
            (self.sgis, self.len) = (self.sgis & !bit(next), self.len - 1);
            let displaced = core::mem::replace(place, next);
            if displaced != Entry::EMPTY {
                self.add(displaced);
            }
        }
        false
    }

    /// The priority above which an SGI may have a list register that holds `listed`.
    fn dispensability(&self, listed: Entry) -> u8 {
        let may_wait = listed.intid() < FIRST_PPI && listed.source() == self.sender;
        match listed {
            Entry::EMPTY => u8::MAX,
            _ if may_wait && listed.0 & STATE == Entry::PENDING => listed.priority(),
            _ => 0,
        }
    }
}

fn bit(sgi: Entry) -> u16 {
    1 << (sgi.intid() % FIRST_PPI)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sgi(number: u16) -> Entry {
        Entry::new(number, 20 - number as u8, Entry::PENDING)
    }

    fn sorted(waiting: &[u16], mut lists: [Entry; 4]) -> (bool, u16, [Entry; 4]) {
        let mut queue = Queue::default();
        waiting.iter().for_each(|&number| queue.add(sgi(number)));
        let is_sound = queue.sort(&mut lists);
        (is_sound, queue.sgis, lists)
    }

    fn active(entry: Entry) -> Entry {
        entry.without(Entry::PENDING).with(Entry::ACTIVE)
    }

    #[test]
    fn the_most_urgent_are_listed_and_none_is_lost() {
        let (is_sound, left, lists) =
            sorted(&[0, 8, 9], [Entry::EMPTY, sgi(1), Entry::EMPTY, sgi(7)]);
        assert_eq!((is_sound, left), (true, 0b11));
        assert_eq!(lists, [Entry::EMPTY, sgi(8), sgi(9), sgi(7)]);
    }

    #[test]
    fn only_a_pending_sgi_of_the_same_sender_gives_way() {
        let device = Entry::new(40, 30, Entry::PENDING | Entry::HW);
        let lists = [sgi(1), active(sgi(2)), device, sgi(3).from_cpu(1)];
        assert_eq!(sorted(&[9], lists), (false, 1 << 9, lists));
    }

    #[test]
    fn an_sgi_waits_only_behind_a_pending_line_and_ahead_of_none() {
        let [a, b, c] = [10, 11, 12].map(sgi);
        let is_sound = |lists| sorted(&[5], lists).0;
        assert!(is_sound([Entry::EMPTY, active(a), active(b), c]));
        assert!(!is_sound([Entry::EMPTY, active(a), active(b), active(c)]));
        assert!(!is_sound([sgi(1), a, b, c]));
        assert!(!is_sound([Entry::EMPTY, sgi(1).with(Entry::ACTIVE), b, c]));
    }
}
