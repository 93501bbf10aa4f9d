//! The kernel's place in the image, its address space, and what it reads at boot.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use septum_microkit::elf::{Elf, Segment};
use septum_microkit::{Arch, Config, PAGE, Perms};
use septum_protocols::boot::{self, BootInfo, Complaint, CoreHeader, Header};
use septum_protocols::port::{Port, Write};
use septum_protocols::sel4::Labels;
use septum_source::Diagnostics;
use zerocopy::{FromZeros, IntoBytes};

use crate::memory::{Full, Memory, fits};
use crate::tables::{Attributes, Tables};
use crate::threads::Threads;
use crate::{Coloring, Colors, Controller, Frames, Machine, lines};

// The arm64 `Image` header: Linux's Documentation/arch/arm64/booting.rst.
const TEXT_OFFSET: u64 = 8;
const IMAGE_SIZE: u64 = 16;
const FLAGS: u64 = 24;
const MAGIC: Range<usize> = 56..60;
/// Little-endian, 4 KiB pages, and `text_offset` counts from the start of RAM.
const FLAGS_VALUE: u64 = 1 << 1;

/// The kernel, lying at the start of the image.
pub(crate) struct Kernel(Elf);

impl Kernel {
    /// Starts the image with the kernel's segments, as far apart as they are linked.
    pub fn place(bytes: &[u8], memory: &mut Memory, report: &mut Diagnostics) -> Option<Self> {
        let elf = match Elf::parse(bytes, Arch::Aarch64).and_then(validate) {
            Ok(elf) => elf,
            Err(cause) => {
                unusable(&cause, report);
                return None;
            }
        };
        let end = elf
            .segments
            .last()
            .map_or(boot::KERNEL, |segment| segment.range.end);
        let start = fits(
            memory.in_image(end - boot::KERNEL, PAGE, &[]),
            "the kernel",
            None,
            report,
        )?;
        for segment in &elf.segments {
            memory.write(start + (segment.range.start - boot::KERNEL), &segment.data);
        }
        Some(Self(elf))
    }

    /// Completes the image, and gives the physical address of the status page.
    pub fn finish(
        &self,
        machine: &Machine,
        config: Config,
        threads: &Threads,
        coloring: &Coloring,
        regions: &BTreeMap<String, Frames>,
        memory: &mut Memory,
    ) -> Result<u64, Full> {
        let runs = |&core: &u32| core == 0 || threads.specs.iter().any(|(s, _)| s.core == core);
        let cores = 0..machine.cpus.len() as u32;
        let mut space = KernelSpace {
            tables: BTreeMap::new(),
            next_device: boot::DEVICES,
            coloring,
            memory,
        };
        for colors in cores
            .clone()
            .filter(runs)
            .map(|core| coloring.of_core(core))
        {
            if let Entry::Vacant(entry) = space.tables.entry(colors) {
                entry.insert(Tables::kernel(colors, space.memory)?);
            }
        }
        let mut copies = space.code(&self.0)?;
        space.ram(machine)?;
        let status = space.fresh(boot::STATUS, PAGE, &[], Perms::RW, coloring.common)?;
        for core in cores {
            let (base, colors) = (boot::core(core as usize), coloring.of_core(core));
            space.fresh(base, boot::CORE_STATE_SIZE, &[], Perms::RW, colors)?;
            let lines = lines::of_core(core, threads);
            space.fresh(
                base + boot::CORE_LINES,
                PAGE,
                lines.as_bytes(),
                Perms::RW,
                colors,
            )?;
            let stack = base + boot::CORE_STACK;
            space.fresh(stack, boot::CORE_STACK_SIZE, &[], Perms::RW, colors)?;
        }
        let mut absent = None;
        for core in 0..boot::MAX_CORES {
            let address = boot::core(core) + boot::CORE_SHARED;
            if let Some(page) = absent {
                space.map(address, page..page + PAGE, Perms::RW)?;
                continue;
            }
            let page = space.fresh(address, PAGE, &[], Perms::RW, coloring.of_core(core as u32))?;
            absent = (core >= machine.cpus.len()).then_some(page);
        }
        space.threads(threads)?;
        let mut candidates = threads.candidates.clone();
        candidates.resize(boot::MAX_CANDIDATES, FromZeros::new_zeroed());
        space.constant(boot::CANDIDATES, candidates.as_bytes())?;
        space.boot_info(machine, config, threads, regions)?;

        let header = header(space.memory.load_addr(), |core| CoreHeader {
            mpidr: machine.cpus.get(core).copied().unwrap_or(u64::MAX),
            page_table: Some(core as u32)
                .filter(runs)
                .map_or(0, |core| space.tables[&coloring.of_core(core)].root),
        });
        copies.push(memory.load_addr());
        for copy in copies {
            write_headers(machine, &header, copy, memory);
        }
        let complaint = memory.load_addr() + boot::COMPLAINT_OFFSET as u64;
        memory.write(complaint, complaint_for(machine, status).as_bytes());
        Ok(status)
    }
}

pub(crate) fn unusable(cause: &str, report: &mut Diagnostics) {
    report
        .error(
            None,
            format!("cannot use the embedded kernel's ELF file: {cause}"),
        )
        .help("rebuild it with `make build`");
}

/// All of the [`BootInfo`] but the addresses of devices. That of the boot UART is the physical one.
pub(crate) fn common_info(
    machine: &Machine,
    config: Config,
    threads: &Threads,
    memory: &Memory,
) -> BootInfo {
    BootInfo {
        threads: threads.specs.len() as u32,
        loads: memory.loads().len() as u32,
        filler: threads.filler,
        schedules: threads.schedules,
        debug: (config == Config::Debug).into(),
        labels: if config == Config::Debug {
            Labels::DEBUG
        } else {
            Labels::RELEASE
        },
        boot_uart: machine.boot_uart.unwrap_or(0),
        port: machine.port,
        lines: threads.lines,
        ..FromZeros::new_zeroed()
    }
}

fn validate(elf: Elf) -> Result<Elf, String> {
    let first = &elf.segments[0];
    let linked = |segment: &Segment| segment.range.end <= boot::BOOT_INFO;
    if first.range.start != boot::KERNEL || !elf.segments.iter().all(linked) {
        return Err(format!("it is not linked at {:#x}", boot::KERNEL));
    }
    if first.data.get(MAGIC) != Some(b"ARM\x64") {
        return Err("it does not start with an arm64 Image header".to_owned());
    }
    Ok(elf)
}

pub(crate) fn header(load_address: u64, core: impl Fn(usize) -> CoreHeader) -> Header {
    Header {
        load_address,
        cores: std::array::from_fn(&core),
        more_cores: std::array::from_fn(|at| core(boot::FIRST_CORES + at)),
    }
}

fn complaint_for(machine: &Machine, faults: u64) -> Complaint {
    let Port {
        room,
        switch_on,
        width,
        send,
        ..
    } = machine.port;
    let address = |offset: u32| machine.boot_uart.map_or(0, |base| base + u64::from(offset));
    let has_switch = switch_on != Write::default() && width == 4;
    Complaint {
        status: address(room.offset),
        data: address(send),
        can_send: (room.set | room.clear).into(),
        has_room: room.set.into(),
        width: width.into(),
        faults,
        control: if has_switch {
            address(switch_on.offset)
        } else {
            0
        },
        wake_up: switch_on.value.into(),
        kept: switch_on.keep.into(),
    }
}

/// See [`BootInfo::ram_ends`].
fn ram_ends(
    machine: &Machine,
    regions: &BTreeMap<String, Frames>,
    memory: &Memory,
) -> [u64; boot::TRIED_BANKS] {
    let runs = regions.values().flat_map(Frames::runs).map(|run| run.end);
    let loads = memory
        .loads()
        .iter()
        .map(|load| load.destination + load.size);
    let ends: Vec<u64> = runs.chain(loads).collect();
    let mut highest = machine.ram.iter().rev().filter_map(|bank| {
        let inside = ends
            .iter()
            .filter(|&&end| bank.start < end && end <= bank.end);
        inside.copied().max()
    });
    std::array::from_fn(|_| highest.next().unwrap_or(0))
}

/// Fills in the first page of the copy of the kernel that is at `copy`.
fn write_headers(machine: &Machine, header: &Header, copy: u64, memory: &mut Memory) {
    let load_address = memory.load_addr();
    for (field, value) in [
        (TEXT_OFFSET, load_address - machine.ram_start),
        (IMAGE_SIZE, memory.image_size()),
        (FLAGS, FLAGS_VALUE),
    ] {
        memory.write(copy + field, &value.to_le_bytes());
    }
    memory.write(copy + boot::HEADER_OFFSET as u64, header.as_bytes());
}

/// The EL2 address space. It looks the same from every core, but cores of different colours have
/// their own tables, and their own copies of all that is read-only.
struct KernelSpace<'a> {
    tables: BTreeMap<Colors, Tables>,
    next_device: u64,
    coloring: &'a Coloring,
    memory: &'a mut Memory,
}

impl KernelSpace<'_> {
    /// Maps the kernel's segments, and gives the physical address of each replica's first page.
    fn code(&mut self, elf: &Elf) -> Result<Vec<u64>, Full> {
        let (image, mut replicas) = (self.memory.load_addr(), Vec::new());
        for Segment { range, data, perms } in &elf.segments {
            let physical = |address| image + (address - boot::KERNEL);
            for (&colors, tables) in &self.tables {
                let mut frames = Frames::from(physical(range.start)..physical(range.end));
                if colors != Colors::ANY && !perms.write {
                    frames = self.memory.stored(colors, frames.size(), data)?;
                    replicas.extend((range.start == boot::KERNEL).then(|| frames.start()));
                }
                let attributes = Attributes::kernel(*perms);
                tables.map_all(range.start, &frames, attributes, self.memory)?;
            }
        }
        Ok(replicas)
    }

    fn ram(&mut self, machine: &Machine) -> Result<(), Full> {
        let image = self.memory.load_addr();
        // A core turns its MMU on while it runs from the first page's physical address.
        self.map(image, image..image + PAGE, Perms::RX)?;
        let mut parts = machine
            .ram
            .iter()
            .flat_map(|ram| match ram.contains(&image) {
                true => vec![ram.start..image, image + PAGE..ram.end],
                false => vec![ram.clone()],
            });
        parts.try_for_each(|ram| self.map(ram.start, ram, Perms::RW))
    }

    fn threads(&mut self, threads: &Threads) -> Result<(), Full> {
        for (index, (spec, ipc_buffer)) in threads.specs.iter().enumerate() {
            let (base, colors) = (boot::thread(index), self.coloring.of_core(spec.core));
            self.fresh(base, PAGE, &[], Perms::RW, colors)?;
            let mut specs = spec.as_bytes().to_vec();
            if let Some(vcpu) = threads.vcpus.get(&index) {
                specs.resize((boot::VCPU_SPEC - boot::THREAD_SPEC) as usize, 0);
                specs.extend(vcpu.as_bytes());
            }
            if let Some(rings) = threads.rings.get(&index) {
                specs.resize((boot::VCPU_RINGS - boot::THREAD_SPEC) as usize, 0);
                specs.extend(rings.as_bytes());
            }
            self.fresh(base + boot::THREAD_SPEC, PAGE, &specs, Perms::R, colors)?;
            if spec.flags & boot::flag::FPU != 0 {
                self.fresh(
                    base + boot::THREAD_FPU,
                    boot::FPU_SIZE,
                    &[],
                    Perms::RW,
                    colors,
                )?;
            }
            if let &Some(frame) = ipc_buffer {
                self.map(
                    base + boot::THREAD_IPC_BUFFER,
                    frame..frame + PAGE,
                    Perms::RW,
                )?;
            } else {
                self.fresh(
                    base + boot::THREAD_VCPU,
                    boot::VCPU_SIZE,
                    &[],
                    Perms::RW,
                    colors,
                )?;
            }
        }
        Ok(())
    }

    /// Fixes the list of loads, so only the image may grow afterwards.
    fn boot_info(
        &mut self,
        machine: &Machine,
        config: Config,
        threads: &Threads,
        regions: &BTreeMap<String, Frames>,
    ) -> Result<(), Full> {
        let its = machine.its.as_ref().map(|its| {
            let tables = its.lay_out(machine.cpus.len(), self.memory)?;
            Ok(boot::Its {
                registers: self.device(&its.registers)?,
                ..tables
            })
        });
        let its = its.transpose()?;
        let mut info = common_info(machine, config, threads, self.memory);
        info.its = its.unwrap_or(info.its);
        info.color_stride = self.coloring.stride().unwrap_or(0);
        info.ram_ends = ram_ends(machine, regions, self.memory);
        match &machine.controller {
            Controller::Gicv2 {
                distributor,
                cpu_interface,
                hypervisor,
                ..
            } => {
                info.gicd = self.device(distributor)?;
                let stride = boot::gicc_stride(cpu_interface.end - cpu_interface.start);
                info.gicc = self.device(cpu_interface)? + stride - PAGE;
                info.gich = self.device(hypervisor)?;
            }
            Controller::Gicv3 {
                distributor,
                redistributors,
                stride,
            } => {
                info.gicd = self.device(distributor)?;
                (info.gicr, info.gicr_stride) = (self.next_device, *stride);
                for (entry, region) in info.gicr_regions.iter_mut().zip(redistributors) {
                    *entry = [self.device(region)? - info.gicr, region.end - region.start];
                }
            }
            Controller::Plic(_) => {}
        }
        info.private_lines = std::array::from_fn(|line| line as u8);
        for &[standard, own] in &machine.moved_lines {
            info.private_lines[usize::from(standard)] = own;
        }
        info.lacks_firmware = (!machine.release.is_empty()).into();
        for (entry, &word) in info.release.iter_mut().zip(&machine.release) {
            *entry = self.device(&(word..word + 8))?;
        }
        if let Some(uart) = machine.boot_uart {
            info.boot_uart = self.device(&(uart..uart + 1))?;
        }
        info.uart = machine.uart.map_or(0, |_| info.boot_uart);
        let bytes = [info.as_bytes(), self.memory.loads().as_bytes()].concat();
        self.constant(boot::BOOT_INFO, &bytes)
    }

    /// Maps a device's registers, with a hole after them, and gives their new address.
    fn device(&mut self, registers: &Range<u64>) -> Result<u64, Full> {
        let (address, offset) = (self.next_device, registers.start % PAGE);
        let frames = registers.start - offset..registers.end.next_multiple_of(PAGE);
        self.next_device += frames.end - frames.start + PAGE;
        self.map_as(address, &frames.into(), Attributes::KERNEL_DEVICE)?;
        Ok(address + offset)
    }

    /// Maps a new part of the image, and gives the physical address of its first page.
    fn fresh(
        &mut self,
        address: u64,
        size: u64,
        contents: &[u8],
        perms: Perms,
        colors: Colors,
    ) -> Result<u64, Full> {
        let frames = self.memory.stored(colors, size, contents)?;
        self.map_as(address, &frames, Attributes::kernel(perms))?;
        Ok(frames.start())
    }

    /// Maps a read-only copy of `contents` for each set of colours.
    fn constant(&mut self, address: u64, contents: &[u8]) -> Result<(), Full> {
        let size = (contents.len() as u64).next_multiple_of(PAGE);
        self.tables.iter().try_for_each(|(&colors, tables)| {
            let frames = self.memory.stored(colors, size, contents)?;
            tables.map_all(address, &frames, Attributes::kernel(Perms::R), self.memory)
        })
    }

    fn map(&mut self, address: u64, frames: Range<u64>, perms: Perms) -> Result<(), Full> {
        self.map_as(address, &frames.into(), Attributes::kernel(perms))
    }

    fn map_as(
        &mut self,
        address: u64,
        frames: &Frames,
        attributes: Attributes,
    ) -> Result<(), Full> {
        let mut all = self.tables.values();
        all.try_for_each(|tables| tables.map_all(address, frames, attributes, self.memory))
    }
}
