//! One line of the virtual GIC.

use septum_gic::Entry;
use septum_gic::intid::{COUNTERS, FIRST_PPI, FIRST_SPI, PHYSICAL_TIMER, VIRTUAL_TIMER};
use septum_protocols::bounded;
use septum_protocols::extension::DOORBELL;
use septum_protocols::id::VcpuId;
use septum_protocols::irq::{PhysIrq, VirtIrq};

use super::hardware::ListRegister;
use crate::ids::{ChannelId, DoorbellId, SpiSlot};
use crate::record::{Event, Moment};
use crate::table::Source;

const PRIVATE_LINES: usize = VcpuId::COUNT * PrivateIrq::COUNT;

bounded! {
    /// An SGI or a PPI, of which each vCPU has its own.
    pub struct PrivateIrq(u8) < FIRST_SPI as usize;
}

impl PrivateIrq {
    /// The lines that a core drives. seL4 passes on only the first.
    pub const OF_CORE: [Self; 3] = [
        Self::field(VIRTUAL_TIMER as u64),
        Self::field(PHYSICAL_TIMER as u64),
        Self::field(COUNTERS as u64),
    ];
}

bounded! {
    /// The place of a line's state: first each vCPU's private lines, and then the shared ones.
    pub struct LineId(u16) < (PRIVATE_LINES + SpiSlot::COUNT).next_power_of_two();
}

impl LineId {
    pub fn private(vcpu: VcpuId, irq: PrivateIrq) -> Self {
        Self((vcpu.index() * PrivateIrq::COUNT + irq.index()) as u16)
    }

    pub fn shared(slot: SpiSlot) -> Self {
        Self((PRIVATE_LINES + slot.index()) as u16)
    }

    /// The slot of a shared line.
    #[inline]
    pub fn slot(self) -> Option<SpiSlot> {
        SpiSlot::new(self.index().checked_sub(PRIVATE_LINES)? as u64)
    }
}

/// Bits of [`Line::flags`].
pub mod flag {
    // Fixed when the system is built.
    /// What drives it signals only edges, whatever the guest configures.
    pub const ALWAYS_EDGE: u16 = 1 << 0;
    /// Its delivery is `fast`.
    pub const FAST: u16 = 1 << 1;
    /// A doorbell, a route or a real line follows its state.
    pub const FOLLOWED: u16 = 1 << 2;

    // As the guest has written them.
    pub const GROUP1: u16 = 1 << 3;
    pub const CONFIGURED_EDGE: u16 = 1 << 4;

    // What follows from those.
    /// It is enabled, in an enabled group, and has a target.
    pub const LIVE: u16 = 1 << 5;
    /// It triggers on edges.
    pub const EDGE: u16 = 1 << 6;

    // Where its interrupt is.
    /// Its level is high. A physical line stays unacknowledged for as long as this is set.
    pub const ASSERTED: u16 = 1 << 7;
    /// It is known to be active. A listed line may be active without this.
    pub const ACTIVE: u16 = 1 << 8;
    /// It is in the record of its target.
    pub const QUEUED: u16 = 1 << 9;
    /// It is in a list register of [`super::Line::holder`].
    pub const LISTED: u16 = 1 << 10;
    /// Any of those three keeps it out of a record.
    pub const ELSEWHERE: u16 = ACTIVE | QUEUED | LISTED;
    /// A bit of its latch has gone into that list register, and comes back if it is withdrawn.
    pub const LATCH_LISTED: u16 = 1 << 11;
    /// Its event has passed the checks once, and was taken back before the guest saw it.
    pub const ADMITTED: u16 = 1 << 12;
}

/// What the kernel does for a line, with what it was last told. The variant never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Assist {
    /// Nothing: it only tells the broker.
    Nothing,
    /// While the line is pending, it masks those that are less urgent than this priority.
    Mask(Option<u8>),
    /// It lists the line by itself, while routes are open.
    Route(Option<Route>),
    /// It lets the guest take the real line.
    Mirror(Option<Mirror>),
}

/// What a route lists, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub vcpu: VcpuId,
    pub priority: u8,
    pub is_group1: bool,
    pub is_level: bool,
}

/// How a real line is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mirror {
    pub target: Option<VcpuId>,
    pub priority: u8,
    pub is_enabled: bool,
    pub is_edge: bool,
}

/// A line's state.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Line {
    pub irq: VirtIrq,
    pub source: Source,
    pub assist: Assist,
    /// See [`flag`].
    pub flags: u16,
    /// What goes into a list register for it, while it is live.
    pub entry: Entry,
    /// When it became pending.
    pub since: Moment,
    /// Edges, SGIs and writes that the guest has yet to take: a bit for each sender of a GICv2
    /// SGI, and otherwise bit 0.
    pub latch: u8,
    /// The top five bits.
    pub priority: u8,
    /// The vCPU that gets it.
    pub target: Option<VcpuId>,
    /// The vCPU on which it is listed or active.
    pub holder: VcpuId,
    /// The priority at which the guest took it, if it has had to leave its list register since.
    pub parked_at: Option<u8>,
    /// Its list register, while that is linked to the real line. The guest ends it there unseen.
    pub link: Option<ListRegister>,
    /// The doorbell that it is, if a route leads to that.
    pub bell: Option<DoorbellId>,
}

impl Line {
    /// What is in a place that has no line.
    pub const VACANT: Self = Self {
        irq: VirtIrq(0),
        source: Source::Software,
        assist: Assist::Nothing,
        flags: 0,
        entry: Entry::EMPTY,
        since: Moment::FIRST,
        latch: 0,
        priority: 0,
        target: None,
        holder: VcpuId::FIRST,
        parked_at: None,
        link: None,
        bell: None,
    };

    /// Whether it has any of these flags.
    #[inline]
    pub fn has(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn set(&mut self, flags: u16, on: bool) {
        self.flags = self.flags & !flags | if on { flags } else { 0 };
    }

    /// Whether it is pending, leaving aside what is in a list register.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.has(flag::ASSERTED) || self.latch != 0
    }

    /// Whether it belongs in a record, and is not there yet.
    #[inline]
    pub fn is_deliverable(&self) -> bool {
        self.flags & (flag::LIVE | flag::ELSEWHERE) == flag::LIVE && self.is_pending()
    }

    /// Whether it is active and in no list register, so that its end must be watched for.
    pub fn is_active_unlisted(&self) -> bool {
        self.has(flag::ACTIVE) && !self.has(flag::LISTED)
    }

    pub fn is_sgi(&self) -> bool {
        self.irq.0 < FIRST_PPI.into()
    }

    pub fn is_private(&self) -> bool {
        self.irq.0 < FIRST_SPI.into()
    }

    /// Whether a line of the real GIC drives it.
    #[inline]
    pub fn is_physical(&self) -> bool {
        matches!(
            self.source,
            Source::Core | Source::Device(_) | Source::Crowded
        )
    }

    /// Whether it is the counters', which the kernel reports but cannot route, mask or sample.
    pub fn is_only_reported(&self) -> bool {
        self.irq.0 == COUNTERS.into()
    }

    /// The channel of a device's line.
    pub fn channel(&self) -> Option<ChannelId> {
        match self.source {
            Source::Device(channel) => Some(channel),
            _ => None,
        }
    }

    /// The kernel's number for a line with an [`Assist`]. The guest cannot renumber those.
    pub fn real(&self) -> PhysIrq {
        PhysIrq(
            self.bell
                .map_or(self.irq.0, |id| (DOORBELL + u64::from(id)) as u32),
        )
    }

    /// The vCPU for which the kernel has a route.
    #[inline]
    pub fn routed_to(&self) -> Option<VcpuId> {
        match self.assist {
            Assist::Route(route) => Some(route?.vcpu),
            _ => None,
        }
    }

    /// Whether the kernel masks other lines for it, and it for others.
    pub fn is_masking(&self) -> bool {
        matches!(self.assist, Assist::Mask(Some(_)))
    }

    /// What goes into a record for it.
    #[inline]
    pub fn event(&self, id: LineId) -> Event {
        Event {
            priority: self.priority,
            moment: self.since,
            needs_request: !self.has(flag::FAST | flag::ADMITTED),
            irq: self.irq,
            place: id.0,
        }
    }

    /// Derives what follows from the guest's settings.
    pub fn derive(&mut self, is_enabled: bool) {
        self.set(flag::LIVE, is_enabled && self.target.is_some());
        let group = u32::from(self.has(flag::GROUP1)) * Entry::GROUP1;
        self.entry = Entry::new(intid(self.irq), self.priority, Entry::PENDING | group);
    }

    /// Its target, as a trace shows it.
    #[cfg(feature = "trace")]
    pub fn traced_target(&self) -> usize {
        self.target.map_or(u8::MAX.into(), VcpuId::index)
    }
}

/// The number of one of this GIC's lines, in a list register or an offer. All are below 1,024.
pub fn intid(irq: VirtIrq) -> u16 {
    irq.0 as u16
}

/// The line in a list register.
pub fn irq_in(entry: Entry) -> VirtIrq {
    VirtIrq(entry.intid().into())
}
