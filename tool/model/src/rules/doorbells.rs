//! Who can ring whom, and at whose cost.

use septum_protocols::doorbell::relay::MAX_FELLOWS;
use septum_protocols::wiring::health::{MAX_RELAYS, RELAYS};
use septum_source::Diagnostics;

use crate::elements::partition::Partition;
use crate::elements::shared_memory::{Member, SharedMemory, Who};
use crate::model::Model;

impl Model {
    /// The numbers among health's children that the brokers and the stewards leave for relays.
    pub fn relay_numbers(&self) -> std::ops::Range<usize> {
        self.partitions.len().max(RELAYS)..RELAYS + MAX_RELAYS - self.stewarded().count()
    }

    /// The name of the partition or PD that is a member.
    pub fn name_of<'a>(&'a self, member: &'a Member) -> &'a str {
        match &member.who.value {
            Who::Partition { index, .. } => &self.partitions[*index].name.value,
            Who::Pd { name, .. } => name,
        }
    }

    /// The partition in whose time a ring of this member runs code.
    pub fn payer(&self, member: &Member) -> Option<&Partition> {
        match &member.who.value {
            Who::Partition { index, .. } => Some(&self.partitions[*index]),
            Who::Pd { name, .. } => {
                let pd = self
                    .plain
                    .all_pds()
                    .into_iter()
                    .find(|pd| pd.name == *name)?;
                let core = Some(pd.cpu as usize).filter(|&it| self.schedule_of(it).is_none())?;
                let mut partitions = self.partitions.iter();
                partitions.find(|partition| partition.cpus.value.contains(&core))
            }
        }
    }

    /// Each member with no `interval` whose rings `partition` pays for, with each other party
    /// that can ring it.
    pub fn unbounded_rings<'a>(
        &'a self,
        partition: &'a Partition,
    ) -> impl Iterator<Item = Ring<'a>> {
        let is_own = move |other: &Partition| std::ptr::eq(other, partition);
        let rung = self.memberships().filter(move |(_, member)| {
            member.has_bell() && member.interval.is_none() && self.payer(member).is_some_and(is_own)
        });
        rung.flat_map(move |(shared, to)| {
            let ringers = shared.fellows(to).filter(|from| from.rings());
            let others = ringers.filter(move |from| !self.payer(from).is_some_and(is_own));
            others.map(move |from| Ring { shared, from, to })
        })
    }

    /// Whether a member is a partition that is not critical.
    pub fn is_ordinary_partition(&self, member: &Member) -> bool {
        matches!(member.who.value, Who::Partition { index, .. } if !self.partitions[index].critical)
    }

    /// Every member of every shared memory.
    pub fn memberships(&self) -> impl Iterator<Item = (&SharedMemory, &Member)> {
        let all = self.shared.iter();
        all.flat_map(|shared| shared.members.iter().map(move |member| (shared, member)))
    }
}

/// One member's way to ring another.
pub struct Ring<'a> {
    /// The memory whose doorbell it is.
    pub shared: &'a SharedMemory,
    /// Who rings.
    pub from: &'a Member,
    /// Who is rung.
    pub to: &'a Member,
}

/// Whether an `interval`, its own or one of a member that it rings, holds only if a plain PD's
/// membership goes through a relay.
pub fn needs_relay(shared: &SharedMemory, member: &Member) -> bool {
    let is_kept = |from: &Member, to: &Member| from.rings() && to.interval.is_some();
    let mut fellows = shared.fellows(member);
    member.is_pd()
        && member.has_bell()
        && fellows.any(|other| is_kept(member, other) || is_kept(other, member))
}

/// Refuses an `interval` that cannot be kept, and warns where a critical partition lacks one.
pub fn check(model: &Model, report: &mut Diagnostics) {
    for (_, member) in model.memberships() {
        let Some(interval) = member.interval else {
            continue;
        };
        if !member.has_bell() {
            report
                .error(
                    interval.span,
                    "`interval` needs a doorbell, and this PD has none",
                )
                .help("give the member an `id`, or remove `interval`");
        } else if model.partitions.is_empty() {
            report
                .error(interval.span, "`interval` needs a partition")
                .help("health keeps its time, and only a system with partitions has health");
        }
    }
    let relayed = model
        .memberships()
        .filter(|(shared, member)| needs_relay(shared, member));
    let most = model.relay_numbers().len();
    for (number, (shared, member)) in relayed.enumerate().take(most + 1) {
        if number == most {
            let message = format!("at most {most} memberships of PDs can meet an `interval`");
            report.error(member.who.span, message);
        } else if shared.fellows(member).count() > MAX_FELLOWS {
            let message = format!(
                "with an `interval`, a PD can share a doorbell with at most {MAX_FELLOWS} others"
            );
            report.error(member.who.span, message);
        }
    }
    for partition in model.partitions.iter().filter(|p| p.critical) {
        let rings = model.unbounded_rings(partition);
        for Ring { from, to, .. } in rings.filter(|ring| model.is_ordinary_partition(ring.from)) {
            let (ringer, name) = (model.name_of(from), &partition.name.value);
            let rung = match to.is_pd() {
                true => format!(
                    "`{}`, on a core of the critical `{name}`,",
                    model.name_of(to)
                ),
                false => format!("the critical `{name}`"),
            };
            report
                .warning(
                    to.who.span,
                    format!("`{ringer}` can ring {rung} without limit: it has no `interval`"),
                )
                .also(from.who.span, "this member is not critical")
                .help("each ring that is taken costs time on the critical core")
                .help(format!(
                    "add interval=\"100us\", say, or give `{ringer}` notify=\"false\""
                ));
        }
    }
}
