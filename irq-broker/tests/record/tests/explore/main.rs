//! The broker's record against the rule: whatever it admits, an honest VMM could have asked for,
//! and an honest VMM is never refused. Then the same for mutants of its source, which must fail.

mod model;
mod rule;

use septum_irq_broker::record;
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use stateright::{Checker, Model};

use crate::model::{Histories, INTIDS, Subject};
use crate::rule::{Breach, Waiting};

/// Makes a [`Subject`] of the `Record` in a module.
macro_rules! subject {
    ($module:ident) => {
        impl Subject for $module::Record {
            fn record(&mut self, event: Waiting) {
                let moment = (0..event.moment).fold($module::Moment::default(), |at, _| at.next());
                self.insert($module::Event {
                    priority: event.priority,
                    moment,
                    place: 0,
                    needs_request: !event.direct,
                    irq: VirtIrq(INTIDS[event.line].into()),
                });
            }

            fn forget(&mut self, intid: u16) {
                self.withdraw(VirtIrq(intid.into()));
            }

            fn queue(&self) -> impl Iterator<Item = u16> {
                self.events().iter().map(|event| event.irq.0 as u16)
            }

            fn request(&mut self, lines: &[usize], room: usize) -> Result<Vec<u16>, Refusal> {
                let mut permit = self.check(lines.iter().map(|&at| INTIDS[at]).collect(), room)?;
                let admitted = std::iter::from_fn(|| self.admit(&mut permit));
                Ok(admitted.map(|it| it.irq().0 as u16).collect())
            }

            fn take_direct(&mut self, position: usize) -> Option<u16> {
                self.admit_unasked(position).map(|it| it.irq().0 as u16)
            }
        }
    };
}

subject!(record);

fn assert_sound(lines: usize, priorities: &[u8], moments: u8) {
    let histories = Histories::<record::Record>::new(lines, priorities, moments);
    let checker = histories.checker().spawn_bfs().join();
    checker.assert_properties();
    // Every assignment of events to lines, at the least.
    let kinds = priorities.len() * usize::from(moments);
    let states = checker.unique_state_count();
    assert!(states >= (2 * kinds + 1) * (kinds + 1).pow(lines as u32 - 1));
    println!("{states} states");
}

#[test]
fn the_rule_holds_for_three_lines_priorities_and_moments() {
    assert_sound(3, &[0, 1, 31], 3);
}

#[test]
fn the_rule_holds_for_a_full_window_of_lines() {
    assert_sound(4, &[0, 31], 2);
}

#[track_caller]
fn assert_caught<R: Subject>(breach: Breach) {
    let checker = Histories::<R>::new(3, &[0, 31], 2)
        .checker()
        .spawn_bfs()
        .join();
    let history = checker.assert_any_discovery("the rule holds");
    assert_eq!(history.last_state().breach, Some(breach), "{history:?}");
}

include!(concat!(env!("OUT_DIR"), "/tests.rs"));

#[test]
fn a_full_record_takes_no_more() {
    let (mut record, most) = (
        record::Record::EMPTY,
        32 + septum_protocols::config::BROKER_SPIS,
    );
    assert!(record.is_empty());
    for count in 1..=most + 1 {
        record.insert(record::Event {
            priority: 0,
            moment: record::Moment::FIRST,
            needs_request: true,
            irq: VirtIrq(count as u32),
            place: 0,
        });
        assert_eq!((record.len(), record.is_empty()), (count.min(most), false));
    }
    record.withdraw(VirtIrq(most as u32));
    assert_eq!(record.len(), most - 1);
}
