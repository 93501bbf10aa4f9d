//! The kernel's part of the image: its code, and all that it reads and writes.

use septum_microkit::elf::Elf;
use septum_microkit::{Arch, Config, PAGE, System};
use septum_protocols::boot::{self, Cap, CoreHeader, cap};
use septum_protocols::riscv::TIMEBASE;
use septum_protocols::riscv::image::{self, Platform};
use septum_protocols::sel4::slot;
use septum_source::Diagnostics;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::pmp::{self, Entry};
use crate::memory::{Memory, fits};
use crate::threads::Threads;
use crate::{Additions, Machine};

const R_RISCV_RELATIVE: u64 = 3;

/// A power of two, so that one PMP entry keeps PDs out.
fn size(system: &System) -> u64 {
    let pds = system.all_pds();
    let threads: usize = pds.iter().map(|pd| 1 + pd.vcpus().len()).sum();
    let vcpus = pds
        .iter()
        .flat_map(|pd| pd.vcpus().iter().map(|vcpu| vcpu.cpu.unwrap_or(pd.cpu)));
    let last = vcpus.chain(pds.iter().map(|pd| pd.cpu)).max().unwrap_or(0);
    (image::THREADS + threads as u64 * image::THREAD_STRIDE)
        .max(image::core(last as usize) + image::CORE_STRIDE)
        .next_power_of_two()
}

/// Starts the image with the kernel.
pub fn place(
    bytes: &[u8],
    system: &System,
    memory: &mut Memory,
    report: &mut Diagnostics,
) -> Option<()> {
    let elf = Elf::parse(bytes, Arch::Riscv64);
    let code = elf.and_then(|elf| {
        let code = relocate(elf, memory.load_addr());
        code.ok_or_else(|| "it is not Septum's kernel for RISC-V".to_owned())
    });
    let code = code.map_err(|cause| crate::kernel::unusable(&cause, report));
    let placed = memory.in_image(size(system), PAGE, &code.ok()?);
    fits(placed, "the kernel", None, report).map(drop)
}

fn relocate(mut elf: Elf, address: u64) -> Option<Vec<u8>> {
    let segment = elf.segments.pop()?;
    let mut code = segment.data;
    let is_alone = elf.segments.is_empty() && segment.range.start == 0;
    let is_marked = code.get(image::MAGIC_OFFSET..)?.starts_with(&image::MAGIC);
    (is_alone && is_marked && segment.range.end <= image::STATUS).then_some(())?;
    let ([start, end], _) =
        <[u64; 2]>::read_from_prefix(code.get(image::RELOCATIONS as usize..)?).ok()?;
    for at in (start..end).step_by(size_of::<[u64; 3]>()) {
        let ([offset, R_RISCV_RELATIVE, addend], _) =
            <[u64; 3]>::read_from_prefix(code.get(at as usize..)?).ok()?
        else {
            return None;
        };
        let pointer = address.wrapping_add(addend);
        (pointer.write_to_prefix(code.get_mut(offset as usize..)?)).ok()?;
    }
    Some(code)
}

/// Completes the image, and gives the physical address of the status page.
pub fn finish(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    config: Config,
    threads: &Threads,
    memory: &mut Memory,
    report: &mut Diagnostics,
) -> Option<u64> {
    let (base, board) = (memory.load_addr(), machine.riscv()?);
    let pd_pmp = pmp::for_pds(system, &machine.ram, board, &(base..base + size(system)));
    let pd_pmp = pd_pmp
        .map_err(|why| _ = report.error(system.span, why))
        .ok()?;
    let context = |hart: usize| board.contexts.get(hart).copied().unwrap_or_default();
    let (power_off_address, value) = board.power_off.unwrap_or_default();
    let platform = Platform {
        clint: board.clint.start,
        timebase: board.timebase,
        plic: board
            .aia
            .as_ref()
            .map_or(board.plic.start, |it| it.machine_domain.start),
        aia: board.aia.as_ref().map(|it| it.shape).unwrap_or_default(),
        local_line: board.local_line,
        sources: board.sources.into(),
        machine_contexts: std::array::from_fn(|hart| context(hart).0),
        supervisor_contexts: std::array::from_fn(|hart| context(hart).1.unwrap_or(0)),
        power_off_address,
        power_off_value: value.into(),
        pd_pmp,
        more_machine_contexts: std::array::from_fn(|at| context(boot::FIRST_CORES + at).0),
        more_supervisor_contexts: std::array::from_fn(|at| {
            context(boot::FIRST_CORES + at).1.unwrap_or(0)
        }),
    };
    memory.write(base + image::PLATFORM, platform.as_bytes());
    let expected = super::expected::of(board, &machine.ram);
    memory.write(base + image::EXPECTED, expected.as_bytes());

    let specs = || threads.specs.iter().map(|(spec, _)| spec);
    let candidates =
        |name: &str| Vec::from_iter(additions.candidates.iter().filter(|it| it.pd == name));
    for (index, &(mut spec, ipc_buffer)) in threads.specs.iter().enumerate() {
        let mut own = image::Thread::new_zeroed();
        if let Some(buffer) = ipc_buffer {
            own.ipc_buffer = buffer;
            for candidate in additions
                .candidates
                .iter()
                .filter(|it| threads.index_of(&it.pd) == index)
            {
                let device = additions
                    .candidates
                    .iter()
                    .position(|it| it.device == candidate.device)?;
                spec.caps[slot::CALL + candidate.id as usize] = Cap {
                    kind: cap::DEVICE,
                    channel: 0,
                    target: device as u16,
                };
            }
            memory.write(buffer + TIMEBASE, board.timebase.as_bytes());
        } else {
            let is_sibling =
                |other: &&boot::ThreadSpec| other.parent == spec.parent && is_vcpu(other);
            own.harts = specs().filter(is_sibling).map(|vcpu| 1 << vcpu.core).sum();
            let parent = &threads.specs[spec.parent as usize].0.name;
            let mut pds = system.all_pds().into_iter();
            let parent = pds.find(|pd| pd.name == septum_protocols::name(parent))?;
            let context = context(spec.core as usize).1.unwrap_or(0);
            // Only with a PLIC does the kernel ever need to turn the first entry on.
            let page = match &board.aia {
                Some(aplic) => {
                    aplic.shape.files + ((u64::from(spec.core) * PAGE) << aplic.shape.guest_bits)
                }
                None => {
                    board.plic.start + septum_gic::plic::Register::Threshold { context }.offset()
                }
            };
            let (mut entries, vm) = (
                vec![Entry::dormant(&(page..page + PAGE))],
                parent.vm.as_ref()?,
            );
            entries.extend(pmp::for_guest(system, vm, board, report)?);
            for (settings, candidate) in own.attachable.iter_mut().zip(candidates(&parent.name)) {
                let Some(found) = pmp::for_attachable(&mut entries, &candidate.frames, board)
                else {
                    let (name, room, device) = (&vm.name, pmp::room(board), &candidate.device);
                    report.error(
                        vm.span,
                        format!("`{name}` has {room} PMP entries: there is no room for `{device}`"),
                    );
                    return None;
                };
                *settings = found;
            }
            let mut kinds = additions.processors.iter();
            own.counters = kinds
                .find(|it| it.pd == parent.name)
                .map_or(0, |it| it.counters);
            // An address that stays the same across a switch is cheaper to write.
            own.pmp = pmp::registers(0, &entries, &pd_pmp);
        }
        let address = base + image::THREADS + index as u64 * image::THREAD_STRIDE;
        memory.write(address + boot::THREAD_SPEC, spec.as_bytes());
        memory.write(address + image::THREAD, own.as_bytes());
    }

    let mut info = crate::kernel::common_info(machine, config, threads, memory);
    info.uart = machine.uart.unwrap_or(0);
    let bytes = [info.as_bytes(), memory.loads().as_bytes()].concat();
    if bytes.len() as u64 > image::CORES - image::BOOT_INFO {
        let message = format!("the kernel cannot fill {} regions at boot", info.loads);
        report.error(system.span, message);
        return None;
    }
    memory.write(base + image::BOOT_INFO, &bytes);
    let header = crate::kernel::header(base, |hart| CoreHeader {
        mpidr: hart as u64,
        page_table: specs().any(|spec| spec.core as usize == hart).into(),
    });
    memory.write(base + boot::HEADER_OFFSET as u64, header.as_bytes());
    Some(base + image::STATUS)
}

fn is_vcpu(spec: &boot::ThreadSpec) -> bool {
    spec.flags & boot::flag::VCPU != 0
}
