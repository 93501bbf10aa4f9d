//! Offers that the kernel makes for a broker: see [`label::OFFER`].
//!
//! A `checked` interrupt has 800 instructions, which is too few to wake the broker twice. An offer
//! grants nothing, since the broker records its line before it checks what the VMM asks for.

use core::sync::atomic::Ordering::{Relaxed, Release};

use septum_gic::physical::Sgi;
use septum_kernel_core::{Capability, Invocation, Outcome, State};
#[cfg(doc)]
use septum_protocols::extension::label;
use septum_protocols::id::{Set, ThreadId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;
use septum_protocols::vmm::{Lines, ToVmm};

use super::processor::Cpu;
use crate::image;

/// Starts to make offers for the resident vCPU.
pub fn start(cpu: &mut Cpu, vcpu: ThreadId, call: Invocation) -> Outcome {
    let [slot, register] = cpu.arguments(call)?;
    let shown = cpu.thread(call.caller).map(|it| it.capability(slot));
    let page = image::thread(vcpu).map_or(0, |it| it.vcpu_spec().offers);
    // SAFETY: RAM is mapped at its physical address, the tool names such a page, and that is atomics.
    let page = unsafe { (page as *const ToVmm).as_ref() };
    let (Some(Capability::Notification { pd, channel }), Some(page)) = (shown, page) else {
        return Err(Error::InvalidArgument);
    };
    let offers = &mut cpu.arch.vcpus.resident.offers;
    // A trace must show the moment at which a line is recorded.
    offers.mailbox = (!cfg!(feature = "trace")).then_some(&page.vcpus[0]);
    (offers.broker, offers.vmm, offers.channel) = (call.caller, pd, 1 << channel.index());
    offers.sgi_register = register;
    Ok(0)
}

/// Offers the resident vCPU's VMM a line, and says whether it has. The broker hears of `channels`
/// with whatever wakes it next.
#[inline(always)]
pub fn offer(cpu: &mut Cpu, line: WiredIrq, channels: u64) -> bool {
    let offers = cpu.arch.vcpus.resident.offers;
    let Some(mailbox) = offers.mailbox else {
        return false;
    };
    let lines = match Lines(mailbox.offer.load(Relaxed)) {
        open if open.is_empty() => Some(open.with(0, line.index() as u16)),
        open => join(cpu, open, line),
    };
    let Some(lines) = lines.filter(|_| cpu.defer(offers.broker, channels)) else {
        return false;
    };
    let serial = mailbox.offer_serial.load(Relaxed).wrapping_add(1);
    mailbox.offer.store(lines.0, Relaxed);
    mailbox.offer_serial.store(serial, Release);
    cpu.notify(offers.vmm, offers.channel);
    true
}

/// The offer of a masking line together with the kernel's `open` one, if that has a single line.
/// To wake the broker while the VMM answers the first would cost an urgent line a further round.
#[cold]
fn join(cpu: &Cpu, mut open: Lines, line: WiredIrq) -> Option<Lines> {
    let (vcpu, earlier) = (
        &cpu.arch.vcpus.resident,
        WiredIrq::field(open.next()?.into()),
    );
    let is_own = cpu.state(vcpu.offers.broker) == State::Dozing;
    let [first, second] = match vcpu.mask.outranks(line, earlier) {
        true => [line, earlier],
        false => [earlier, line],
    };
    let lines = Lines::default()
        .with(0, first.index() as u16)
        .with(1, second.index() as u16);
    (is_own && open.is_empty() && vcpu.mask.has(line)).then_some(lines)
}

/// The same for an SGI that the vCPU sends to itself. The guest goes on meanwhile, so nothing may
/// be listed that it could take first.
#[inline(always)]
pub fn offer_sgi(cpu: &mut Cpu, sgi: Sgi) -> bool {
    cpu.arch.gic.free_list_registers() == Set::ALL && offer(cpu, sgi.line(), 0)
}
