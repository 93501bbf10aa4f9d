//! What a parent may ask of its vCPU.

use septum_gic::Entry;
use septum_gic::physical::{FIRST_SPI, IS_V3, ListRegister, Sgi};
use septum_kernel_core::{Arch, Capability, Invocation, Outcome};
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::extension::{DOORBELL, label};
use septum_protocols::id::{ThreadId, VcpuId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;
use septum_protocols::ring::sgi;
use septum_protocols::sel4::slot;

use super::{crowd, irq};
use crate::arm::processor::Cpu;
use crate::arm::vcpu::{TIMERS, decode_listing};
use crate::arm::{offers, shared, system};
use crate::image;

pub fn invoke(cpu: &mut Cpu, id: ThreadId, call: Invocation) -> Outcome {
    let labels = &image::info().labels;
    cpu.arch.make_resident(id);
    cpu.arch.vcpus.resident.collect_requests(&cpu.arch.gic);
    match call.label {
        label::LIST => {
            let [word] = cpu.arguments(call)?;
            let (index, entry) = decode_listing(word).ok_or(Error::Range)?;
            cpu.arch.vcpus.resident.list(&cpu.arch.gic, index, entry);
        }
        label::TAKE => {
            cpu.set_frozen(id, true);
            let taken = cpu.arch.vcpus.resident.take(&cpu.arch.gic);
            return cpu.answer(call, taken);
        }
        label::GIVE => {
            let words = cpu.arguments(call)?;
            cpu.arch.vcpus.resident.give(&cpu.arch.gic, words);
            cpu.set_frozen(id, false);
        }
        label::ROUTE => return route(cpu, call),
        label::ROUTE_SGIS => {
            let [address] = cpu.arguments(call)?;
            (cpu.arch.vcpus.resident.routes).set_sgi_register(GuestPhys(address));
            learn_fellows(cpu, id);
        }
        label::OFFER => return offers::start(cpu, id, call),
        label::CONFIGURE => return irq::configure(cpu, call),
        label::STATE => return irq::state(cpu, call),
        label::FIRED => return crowd::next_fired(cpu, call),
        label::CROWDED => return crowd::invoke(cpu, call),
        label::RESET => {
            let [whole] = cpu.arguments(call)?;
            cpu.arch.reset_vcpu(id, whole != 0);
            if whole != 0 {
                TIMERS.into_iter().for_each(|line| withdraw(cpu, line));
            }
        }
        label::TRANSLATE => {
            let [address] = cpu.arguments(call)?;
            let found = (cpu.arch).as_guest(|| system::translate_for_guest(GuestVirt(address)));
            return cpu.answer(call, [found.map_or(u64::MAX, |address| address.0)]);
        }
        label::READ_VECTOR => {
            let [number] = cpu.arguments(call)?;
            let [low, high, ..] = *cpu.arch.vector(id, number).ok_or(Error::Range)?;
            return cpu.answer(call, [low, high]);
        }
        label::WRITE_VECTOR => {
            let [number, low, high] = cpu.arguments(call)?;
            let vector = cpu.arch.vector(id, number).ok_or(Error::Range)?;
            vector.fill(0);
            (vector[0], vector[1]) = (low, high);
        }
        _ if call.is(labels.vcpu_ack_vppi) => {
            let [number] = cpu.arguments(call)?;
            let (vcpu, gic) = cpu.arch.resident();
            let line = WiredIrq::new(number).filter(|&line| vcpu.acknowledge(gic, line));
            withdraw(cpu, line.ok_or(Error::InvalidArgument)?);
        }
        _ if call.is(labels.vcpu_inject_irq) => return inject(cpu, call),
        _ if call.is(labels.vcpu_read_reg) => {
            let [number] = cpu.arguments(call)?;
            let value = with_register(cpu, number, |register| *register)?;
            return cpu.answer(call, [value]);
        }
        _ if call.is(labels.vcpu_write_reg) => {
            let [number, value] = cpu.arguments(call)?;
            with_register(cpu, number, |register| *register = value)?;
        }
        _ => return Err(Error::IllegalOperation),
    }
    Ok(0)
}

/// Leaves a request for a vCPU on another core, if it is one of the two that a broker makes for
/// every interrupt.
pub fn post(cpu: &mut Cpu, id: ThreadId, call: Invocation) -> bool {
    let (Some(mail), Ok([word])) = (image::thread(id).map(shared::mail), cpu.arguments(call))
    else {
        return false;
    };
    if call.label == label::LIST
        && let Some((index, entry)) = decode_listing(word)
        && entry != Entry::EMPTY
    {
        mail.entries[index].raise(entry.0.into());
    } else if call.is(image::info().labels.vcpu_ack_vppi) && word < FIRST_SPI.into() {
        mail.acknowledged.raise(1 << word);
    } else {
        return false;
    }
    cpu.arch.kick(cpu.home_of(id));
    true
}

/// Tells the resident vCPU's routes which fellow a real SGI comes from, where the GIC shows that.
fn learn_fellows(cpu: &mut Cpu, id: ThreadId) {
    let Some(own) = image::thread(id).filter(|_| !IS_V3) else {
        return;
    };
    for number in VcpuId::all() {
        if let Capability::Fellow { vcpu } = own.capability(slot::VCPU + number.index()) {
            let interface = shared::peer(cpu.home_of(vcpu)).target().0.trailing_zeros();
            cpu.arch.vcpus.resident.routes.senders[interface as usize % 8] = number;
        }
    }
}

/// A notification of a timer that its listener has not yet received is out of date.
fn withdraw(cpu: &mut Cpu, timer: WiredIrq) {
    if let Some((listener, channel)) = cpu.arch.lines.owners[timer].get() {
        cpu.withdraw(listener, channel);
    }
}

/// seL4's `VCPU_InjectIRQ`.
fn inject(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let [word] = cpu.arguments(call)?;
    let [low, high, priority, group, index, ..] = word.to_le_bytes();
    let is_in_range = high <= 3 && priority <= 31 && group <= 1;
    let index = ListRegister::new(index.into()).filter(|_| is_in_range);
    let flags = Entry::PENDING | if group == 1 { Entry::GROUP1 } else { 0 };
    let entry = Entry::new(u16::from_le_bytes([low, high]), priority, flags);
    let (vcpu, gic) = cpu.arch.resident();
    vcpu.list(gic, index.ok_or(Error::Range)?, entry);
    Ok(0)
}

/// Reads or changes the system register that has this number on seL4.
fn with_register<T>(
    cpu: &mut Cpu,
    number: u64,
    work: impl FnOnce(&mut u64) -> T,
) -> Result<T, Error> {
    cpu.arch.unload();
    let registers = &mut cpu.arch.vcpus.resident.registers;
    registers.save();
    let result = registers.numbered(number).map(work);
    registers.restore();
    result.ok_or(Error::InvalidArgument)
}

/// See [`label::ROUTE`].
fn route(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let [number, entry, proof] = cpu.arguments(call)?;
    let given = Entry(entry as u32);
    if let Some(sgi) = Sgi::new(number) {
        (cpu.arch.vcpus.resident.routes).set_sgi(&cpu.arch.gic, sgi, given);
        return Ok(0);
    } else if let Some(doorbell) = number.checked_sub(DOORBELL) {
        let sgi = Sgi::field(
            { sgi::DOORBELLS }
                .nth(doorbell as usize)
                .ok_or(Error::Range)?,
        );
        (cpu.arch.vcpus.resident.routes).set_doorbell(&cpu.arch.gic, sgi, given);
        return Ok(0);
    }
    let shown = cpu
        .thread(call.caller)
        .map(|caller| caller.capability(proof));
    let is_shown = |irq| {
        matches!(shown, Some(Capability::Irq { line, .. }) if line == irq)
            || crowd::owner(irq) == Some(call.caller)
    };
    let is_wary = cpu.arch.is_wary;
    let (vcpu, gic) = cpu.arch.resident();
    let line = WiredIrq::new(number)
        .filter(|&line| vcpu.has_timer(line) || line >= FIRST_SPI && is_shown(line))
        .ok_or(Error::InvalidArgument)?;
    vcpu.routes.set_line(gic, line, given, is_wary);
    // Of the lines that come together, the most urgent is listed first. None outranks the kernel's.
    let priority = (given.priority() << 3).clamp(0x20, 0xe0);
    gic.line(line).set_priority(priority);
    let only_masks = given != Entry::EMPTY && !given.has(Entry::PENDING);
    vcpu.mask.set(gic, line, only_masks.then_some(priority));
    // A line whose route is removed stays here, and reaches its broker from this core.
    if line >= FIRST_SPI && given != Entry::EMPTY {
        gic.set_target(line, gic.target);
        #[cfg(feature = "gicv3")]
        crate::arm::messages::steer(line, cpu.id());
    }
    Ok(0)
}
