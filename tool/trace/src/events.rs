//! From the rings' bytes to events in order, each injection with its latency.

use std::collections::HashMap;

use septum_board::{Arch, Board};
use septum_compile::Planned;
use septum_protocols::extension::SGI_FAULT;
use septum_protocols::riscv;
use septum_protocols::sel4::fault;
use septum_protocols::status::{Cause, Refusal};
use septum_protocols::syndrome::{Syndrome, class};
use septum_protocols::trace::{RECORDS, RING_SIZE, kind};

use super::rings::Writer;

/// Something that happened in a partition. Times are in nanoseconds since power-on.
pub struct Event {
    pub time: u64,
    pub partition: usize,
    pub vcpu: usize,
    pub what: What,
}

pub enum What {
    /// A line has become pending.
    Interrupt(u64),
    /// It has been put before the guest. One that was taken back and is put again has no latency.
    Injection {
        line: u64,
        latency: Option<u64>,
    },
    Refusal(&'static str),
    /// Its kind, and its address or syndrome.
    Exit(&'static str, u64),
    Start {
        again: bool,
    },
    Stop(&'static str),
}

pub struct Trace {
    pub events: Vec<Event>,
    /// How many records were overwritten by later ones.
    pub lost: u64,
}

pub fn read(planned: &Planned, writers: &[Writer], rings: &[u8]) -> Trace {
    let (mut records, mut lost, mut frequency) = (Vec::new(), 0, 1);
    for (writer, ring) in writers.iter().zip(rings.chunks_exact(RING_SIZE as usize)) {
        let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|n| ring[8 * at + n]));
        let first = word(0).saturating_sub(RECORDS as u64);
        (lost, frequency) = (lost + first, frequency.max(word(1)));
        let places = (first..word(0)).map(|number| 2 + 2 * (number as usize % RECORDS));
        records.extend(places.map(|at| (word(at), *writer, word(at + 1))));
    }
    // Within one tick, the kernel's record comes before the broker's.
    records.sort_by_key(|&(time, writer, _)| (time, writer.vcpu.is_none()));

    let (model, board) = (&planned.model, &planned.model.board);
    let (mut events, mut pending) = (Vec::new(), HashMap::new());
    let mut has_started = vec![false; model.partitions.len()];
    // By core: the partition that its schedule has given it to.
    let mut tenants = HashMap::new();
    for (ticks, mut writer, word) in records {
        if let Some(core) = writer
            .core(model)
            .filter(|&it| model.schedule_of(it).is_some())
        {
            if word as u8 == kind::TENANT {
                tenants.insert(core, (word >> 16).checked_sub(1));
            }
            let tenant = tenants.get(&core).copied().flatten();
            match tenant.and_then(|partition| Writer::on(model, partition as usize, core)) {
                Some(tenant) => writer = tenant,
                None => continue,
            }
        }
        let Writer { partition, vcpu } = writer;
        let time = (u128::from(ticks) * 1_000_000_000 / u128::from(frequency)) as u64;
        let (vcpu, detail) = (vcpu.unwrap_or((word >> 8) as u8 as usize), word >> 16);
        let key = (
            partition,
            detail,
            board.is_private_line(detail).then_some(vcpu),
        );
        let mut lines = model.partitions[partition]
            .devices
            .iter()
            .flat_map(|it| it.irqs());
        let what = match word as u8 {
            // The kernel also sees its own lines, and those of PDs. A PLIC has no source 0.
            kind::INTERRUPT
                if !is_timer(board, detail)
                    && !lines.any(|(it, _)| detail == u64::from(it.irq)) =>
            {
                continue;
            }
            kind::RECORDED | kind::INJECTED if detail == 0 && !board.is_private_line(0) => continue,
            kind::INTERRUPT => {
                pending.insert(key, (time, true));
                What::Interrupt(detail)
            }
            // The broker hears of what the kernel has already seen.
            kind::RECORDED => match pending.get_mut(&key) {
                Some((_, unheard @ true)) => {
                    *unheard = false;
                    continue;
                }
                _ => {
                    pending.insert(key, (time, false));
                    What::Interrupt(detail)
                }
            },
            kind::INJECTED => What::Injection {
                line: detail,
                latency: pending.remove(&key).map(|(since, _)| time - since),
            },
            kind::REFUSED => What::Refusal(
                Refusal::ALL
                    .get(detail as usize)
                    .map_or("?", |it| it.words()),
            ),
            kind::EXIT => {
                let (label, value) = (detail >> 40, detail & ((1 << 40) - 1));
                let is_vcpu = vcpu < model.partitions[partition].cpus.value.len();
                let mut shared = planned.placement.guests[partition].view.virtio.iter();
                let kind = match exit(board.arch, label, value) {
                    _ if !is_vcpu => "crash of a PD",
                    "access" if shared.any(|it| it.registers.range().contains(&value)) => {
                        "access to a shared device"
                    }
                    kind => kind,
                };
                What::Exit(kind, value)
            }
            kind::STARTED => {
                pending.retain(|key, _| key.0 != partition);
                What::Start {
                    again: std::mem::replace(&mut has_started[partition], true),
                }
            }
            kind::STOPPED => {
                What::Stop(Cause::ALL.get(detail as usize).map_or("?", |it| it.words()))
            }
            _ => continue,
        };
        events.push(Event {
            time,
            partition,
            vcpu,
            what,
        });
    }
    Trace { events, lost }
}

fn is_timer(board: &Board, line: u64) -> bool {
    let timers = [board.guest_timer_line(), board.guest_physical_timer_line()];
    timers.contains(&line.try_into().ok())
}

/// Each architecture numbers its faults in its own way.
fn exit(arch: Arch, label: u64, syndrome: u64) -> &'static str {
    match (arch, label) {
        (Arch::Riscv64, riscv::fault::ACCESS) | (Arch::Aarch64, fault::VM) => "access",
        (Arch::Riscv64, riscv::fault::SBI) | (Arch::Aarch64, fault::UNKNOWN_SYSCALL) => "call",
        (Arch::Aarch64, fault::VGIC_MAINTENANCE) => "end of interrupt",
        (Arch::Aarch64, fault::VPPI) => "timer",
        (Arch::Aarch64, SGI_FAULT) => "SGI",
        (Arch::Aarch64, fault::VCPU) => match Syndrome(syndrome).class() {
            class::SMC | class::HVC => "call",
            class::SYSTEM_REGISTER => "system register",
            class::WFI_WFE => "wait",
            _ => "other",
        },
        _ => "other",
    }
}

/// A line's number, and what drives it if that is the timer or a device.
pub fn line_name(planned: &Planned, partition: usize, line: u64) -> String {
    let mut devices = planned.model.partitions[partition].devices.iter();
    let owned = devices.find(|it| it.irqs().any(|(it, _)| line == u64::from(it.irq)));
    let mut shared = planned.placement.guests[partition].view.virtio.iter();
    let shared = shared.find(|it| line == u64::from(it.line.irq));
    let bell = planned.placement.guests[partition]
        .view
        .window_bell
        .as_ref();
    match owned.map(|it| &it.name.value).or(shared.map(|it| &it.name)) {
        Some(name) => format!("line {line} ({name})"),
        None if bell.is_some_and(|it| line == u64::from(it.irq)) => format!("line {line} (window)"),
        None if is_timer(&planned.model.board, line) => format!("line {line} (timer)"),
        None => format!("line {line}"),
    }
}
