//! What a thread may do. The tool writes its capabilities, and they never change.

use septum_protocols::boot::{Cap, cap};
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;

septum_protocols::bounded! {
    /// A channel, by the number that the PD at one end has for it.
    pub struct ChannelId(u8) < 64;
}

/// The contents of a slot. [`cap`] says what each allows. One that is `extended` also takes the
/// labels that seL4 lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`cap` documents them")]
pub enum Capability {
    None,
    Notification { pd: ThreadId, channel: ChannelId },
    Endpoint { pd: ThreadId, channel: ChannelId },
    Irq { line: WiredIrq, extended: bool },
    Tcb { thread: ThreadId, extended: bool },
    Vcpu { vcpu: ThreadId, extended: bool },
    Smc,
    Monitor,
    Device { candidate: u16 },
    Vspace,
    Counter { line: WiredIrq },
    Pending { line: WiredIrq },
    Wait { vcpu: ThreadId },
    Run { vcpu: ThreadId },
    Fellow { vcpu: ThreadId },
    Alarm { channel: ChannelId },
}

impl Capability {
    /// The one in a slot of a thread's table. The thread may have made the slot up.
    #[inline(always)]
    pub fn at(table: &[Cap], slot: u64) -> Self {
        let Some(held) = table.get(slot as usize) else {
            return Self::None;
        };
        // These numbers entered through the tool, which has checked them.
        let thread = ThreadId::field(held.target.into());
        let (pd, vcpu, candidate) = (thread, thread, held.target);
        let line = WiredIrq::field(held.target.into());
        let channel = ChannelId::field(held.channel.into());
        let extended = held.channel == cap::EXTENDED;
        match held.kind {
            cap::NOTIFICATION => Self::Notification { pd, channel },
            cap::ENDPOINT => Self::Endpoint { pd, channel },
            cap::IRQ => Self::Irq { line, extended },
            cap::TCB => Self::Tcb { thread, extended },
            cap::VCPU => Self::Vcpu { vcpu, extended },
            cap::SMC => Self::Smc,
            cap::MONITOR => Self::Monitor,
            cap::DEVICE => Self::Device { candidate },
            cap::VSPACE => Self::Vspace,
            cap::COUNTER => Self::Counter { line },
            cap::PENDING => Self::Pending { line },
            cap::WAIT => Self::Wait { vcpu },
            cap::RUN => Self::Run { vcpu },
            cap::FELLOW => Self::Fellow { vcpu },
            cap::ALARM => Self::Alarm { channel },
            _ => Self::None,
        }
    }
}
