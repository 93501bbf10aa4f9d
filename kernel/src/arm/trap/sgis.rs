//! A guest's SGIs. The kernel sends them itself, since they have 200 instructions under `fast` delivery.

use septum_gic::physical::{IS_V3, Sgi};
use septum_gic::sgi;
use septum_kernel_core::{Arch, Capability};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::ring;
use septum_protocols::sel4::slot;

use super::outcome::{Then, trapped};
use crate::arm::offers;
use crate::arm::processor::Cpu;
use crate::arm::shared::{self, peer};
use crate::image;

/// The SGI and the vCPUs that a request of `own` names.
#[inline(always)]
fn decode(value: u64, own: VcpuId) -> (Sgi, Set<VcpuId>) {
    let request = match IS_V3 {
        true => sgi::Request::from_sgi1r(value, own),
        false => sgi::Request::from_sgir(value as u32, own),
    };
    (
        Sgi::field(request.intid.into()),
        Set::from_bits(request.targets.into()),
    )
}

/// Offers the SGI of a request that the current vCPU makes for itself alone, and steps over that.
/// Says whether it has.
#[inline(always)]
pub fn offer_sgi(cpu: &mut Cpu, value: u64) -> bool {
    let own = cpu.arch.vcpus.resident.number;
    let (sgi, targets) = decode(value, own);
    let is_offered = targets == Set::of(own) && offers::offer_sgi(cpu, sgi);
    if is_offered && let Some((frame, _)) = trapped(cpu) {
        frame.step();
    }
    is_offered
}

/// Carries out the current vCPU's request for an SGI.
#[inline(always)]
pub fn send_sgi(cpu: &mut Cpu, value: u64) -> Then {
    let own = cpu.arch.vcpus.resident.number;
    // A GICv3 does not tell senders apart.
    let sender = if IS_V3 { VcpuId::FIRST } else { own };
    let (sgi, mut targets) = decode(value, own);
    if targets.contains(own) && cpu.arch.direct.is_none() {
        (cpu.arch.vcpus.resident).receive_sgi(&cpu.arch.gic, sgi, sender);
        targets.remove(own);
    }
    if !targets.is_empty() {
        send_to_fellows(cpu, targets, sgi, sender);
    }
    match cpu.arch.vcpus.resident.events.any() {
        true => Then::Schedule,
        false => Then::Resume,
    }
}

/// Sends an SGI to those of some vCPUs for which the current one has a capability.
#[inline(never)]
fn send_to_fellows(cpu: &mut Cpu, targets: Set<VcpuId>, sgi: Sgi, sender: VcpuId) {
    let Some(spec) = cpu.thread(cpu.current()).map(|vcpu| vcpu.spec) else {
        return;
    };
    for target in targets {
        let slot = slot::VCPU as u64 + u64::from(target);
        let Capability::Fellow { vcpu } = Capability::at(&spec.caps, slot) else {
            break;
        };
        // A real SGI goes to whichever vCPU has the core.
        let is_real = || ring::sgi::GUESTS.contains(&sgi.into()) && !cpu.is_windowed(vcpu);
        if cpu.arch.direct.is_some() || is_real() {
            cpu.arch.gic.send(sgi, peer(cpu.home_of(vcpu)).target());
        } else if let Some(fellow) = image::thread(vcpu) {
            shared::mail(fellow).sgis[sender].raise(1 << sgi.index());
            cpu.arch.kick(cpu.home_of(vcpu));
        }
    }
}
