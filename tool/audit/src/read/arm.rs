//! An image for Arm: see `septum_protocols::boot`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use septum_microkit::PAGE;
use septum_protocols::boot::{
    self, BootInfo, CoreLines, Header, Its, Load, ThreadSpec, VcpuSpec, cap,
};
use septum_protocols::ring::Route;

use super::memory::{Memory, decode};
use super::tables::{Format, walk};
use crate::facts::{Boot, Facts, Grant, Space, Thread, Wire};
use crate::ranges::Ranges;

const VMID_SHIFT: u32 = 48;

pub fn read(
    memory: &mut Memory,
    header: &Header,
    expected: &Facts,
    facts: &mut Facts,
    boot: &mut Boot,
) -> Result<BootInfo> {
    let cores = Vec::from_iter(
        header
            .cores
            .iter()
            .chain(&header.more_cores)
            .map(|it| it.page_table),
    );
    let roots = BTreeSet::from_iter(cores.iter().copied().filter(|&root| root != 0));
    let views = roots
        .into_iter()
        .map(|root| walk(memory, root, Format::El2));
    let views: Vec<Space> = views
        .collect::<Result<_>>()
        .context("in the kernel's tables")?;
    let kernel = views.first().context("no core has tables")?;

    let info: BootInfo = memory.read_in(kernel, boot::BOOT_INFO)?;
    for (index, expected) in super::roster(&info, expected)?.iter().enumerate() {
        let thread = thread(memory, kernel, boot::thread(index), expected);
        facts
            .threads
            .push(thread.with_context(|| format!("in {expected}"))?);
    }
    check_vmids(&facts.threads)?;
    for view in &views {
        keep_kernel(memory, [view, kernel], &facts.threads)?;
    }
    for core in (0..cores.len()).filter(|&core| cores[core] != 0) {
        let lines: CoreLines = memory.read_in(kernel, boot::core(core) + boot::CORE_LINES)?;
        let owners = (0..)
            .zip(lines.owners)
            .filter_map(|(line, owner)| Some((line, owner.get()?)));
        facts.wires.extend(owners.map(|(line, (thread, bit))| Wire {
            line,
            thread: thread.index(),
            channel: bit.trailing_zeros(),
        }));
    }

    let loads = boot::BOOT_INFO + size_of::<BootInfo>() as u64;
    boot.loads = decode(&memory.bytes_in(
        kernel,
        loads,
        u64::from(info.loads) * size_of::<Load>() as u64,
    )?);
    boot.candidates = candidates(memory, kernel, &facts.threads)?;
    if info.its.registers != 0 {
        boot.senders = (info.its.senders.into_iter().filter(|it| it.first != it.end)).collect();
        keep_its(
            memory,
            &info.its,
            cores.iter().rposition(|&root| root != 0).unwrap_or(0),
        );
    }
    Ok(info)
}

/// The thread whose memory the kernel has at `base`.
fn thread(memory: &mut Memory, kernel: &Space, base: u64, expected: &Thread) -> Result<Thread> {
    let spec: ThreadSpec = memory.read_in(kernel, base + boot::THREAD_SPEC)?;
    let space = walk(memory, spec.vttbr % (1 << VMID_SHIFT), Format::Stage2)?;
    let mut thread = super::identify(spec, expected, space)?;
    if thread.is_vcpu() {
        let VcpuSpec { offers, .. } = memory.read_in(kernel, base + boot::VCPU_SPEC)?;
        thread.written = (offers != 0).then_some(offers);
        let routes = memory.bytes_in(
            kernel,
            base + boot::VCPU_RINGS,
            PAGE - boot::VCPU_RINGS % PAGE,
        )?;
        thread.rings = decode::<Route>(&routes)
            .into_iter()
            .filter(|it| it.register != 0)
            .collect();
    } else {
        let buffer = base + boot::THREAD_IPC_BUFFER;
        thread.written = kernel
            .at(buffer..buffer + PAGE)
            .next()
            .map(|it| it.frames.start);
    }
    Ok(thread)
}

/// Spaces with one VMID would use each other's entries in the TLB. A core may have only 8 bits of it.
fn check_vmids(threads: &[Thread]) -> Result<()> {
    let vmid = |it: &Thread| it.spec.vttbr >> VMID_SHIFT;
    for thread in threads {
        let is_clash =
            |other: &Thread| vmid(other) == vmid(thread) && other.spec.vttbr != thread.spec.vttbr;
        ensure!(
            (1..256).contains(&vmid(thread)) && !threads.iter().any(is_clash),
            "{thread} has no VMID of its own"
        );
    }
    Ok(())
}

/// Keeps all that a core's `view` has at the kernel's addresses. It must show what the `first` does.
fn keep_kernel(memory: &mut Memory, [view, first]: [&Space; 2], threads: &[Thread]) -> Result<()> {
    let buffers = (0..threads.len()).filter(|&it| !threads[it].is_vcpu());
    let buffers = buffers.map(|it| boot::thread(it) + boot::THREAD_IPC_BUFFER);
    let buffers = Ranges::from_iter(buffers.map(|it| it..it + PAGE));
    let own = Ranges::from_iter(std::iter::once(boot::KERNEL..boot::DEVICES)).without(&buffers);
    for grant in own.runs().flat_map(|run| view.at(run)) {
        memory.keep(grant.frames.start, grant.end() - grant.address);
    }
    for grant in view.at(boot::KERNEL..boot::DEVICES) {
        let (address, size) = (grant.address, grant.end() - grant.address);
        let is_same_page = || {
            first
                .at(address..grant.end())
                .map(|it| it.frames)
                .eq([grant.frames.clone()])
        };
        let is_copy = || {
            memory.bytes_in(view, address, size).ok() == memory.bytes_in(first, address, size).ok()
        };
        // Only a copy of the first page lacks the words by which a core complains.
        let may_differ = !grant.perms.write && (address < boot::BOOT_INFO || is_copy());
        ensure!(
            is_same_page() || may_differ,
            "the cores do not see the same at {address:#x}"
        );
    }
    // A core turns its MMU on in the image's first page.
    let is_code = |it: &Grant| {
        it.address >= boot::KERNEL && it.end() <= boot::BOOT_INFO
            || it.frames == (memory.start..memory.start + PAGE)
    };
    let mut runnable = view.grants.iter().filter(|it| it.perms.execute);
    ensure!(
        runnable.all(is_code),
        "the kernel can run what is not its code"
    );
    Ok(())
}

/// Those that anybody can attach, after checking that they switch on only their own guests' descriptors.
fn candidates(
    memory: &mut Memory,
    kernel: &Space,
    threads: &[Thread],
) -> Result<Vec<boot::Candidate>> {
    let all: [boot::Candidate; boot::MAX_CANDIDATES] = memory.read_in(kernel, boot::CANDIDATES)?;
    for holder in threads {
        for index in holder.holds(cap::DEVICE) {
            let is_its = |guest: &&Thread| Some(&guest.party) == holder.party.guest().as_ref();
            let found = all.get(index).zip(threads.iter().find(is_its));
            let (candidate, guest) = (found.filter(|(it, guest)| it.vttbr == guest.spec.vttbr))
                .with_context(|| {
                    format!("{holder} can attach a device to a guest that is not its own")
                })?;
            let size = candidate.descriptor_count.saturating_mul(8);
            let is_dormant = |entry| guest.space.dormant.iter().any(|&(place, _)| place == entry);
            let entries = decode::<u64>(&memory.bytes(candidate.descriptors, size)?);
            ensure!(
                entries.into_iter().all(is_dormant),
                "{holder} can switch on a descriptor that is not for its guest's device"
            );
            memory.keep(candidate.descriptors, size);
        }
    }
    Ok(all.into())
}

fn keep_its(memory: &mut Memory, its: &Its, last_core: usize) {
    let senders = its.senders.iter().filter(|it| it.first != it.end).count();
    memory.keep(its.queue, PAGE);
    memory.keep(its.settings, Its::BLOCK);
    memory.keep(its.collections, Its::BLOCK);
    memory.keep(its.pending, Its::BLOCK * (last_core as u64 + 1));
    memory.keep(its.events, Its::EVENTS_SIZE * senders as u64);
    memory.keep(its.devices, its.devices_size);
}
