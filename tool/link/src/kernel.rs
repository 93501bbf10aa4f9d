//! The kernel's place in the image, its address space, and what it reads at boot.

use std::ops::Range;

use septum_microkit::elf::Elf;
use septum_microkit::{Arch, Config, PAGE, Perms};
use septum_protocols::boot::{self, BootInfo, CoreHeader, Header};
use septum_protocols::sel4::Labels;
use septum_source::Diagnostics;
use zerocopy::{FromZeros, IntoBytes};

use crate::memory::{Full, Memory, fits};
use crate::tables::{Attributes, Tables};
use crate::threads::Threads;
use crate::{Gic, Machine};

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
                report
                    .error(
                        None,
                        format!("cannot use the embedded kernel's ELF file: {cause}"),
                    )
                    .help("rebuild it with `make build`");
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
        memory: &mut Memory,
    ) -> Result<u64, Full> {
        let mut space = KernelSpace {
            tables: Tables::kernel(memory)?,
            next_device: boot::DEVICES,
            memory,
        };
        space.code_and_ram(&self.0, machine)?;
        let status = space.fresh(boot::STATUS, PAGE, &[], Perms::RW)?;
        for core in 0..machine.cpus.len() {
            space.fresh(boot::core(core), boot::CORE_STATE_SIZE, &[], Perms::RW)?;
            space.fresh(
                boot::core(core) + boot::CORE_STACK,
                boot::CORE_STACK_SIZE,
                &[],
                Perms::RW,
            )?;
        }
        space.threads(threads)?;
        let candidates = threads.candidates.as_bytes();
        let size = (candidates.len() as u64).next_multiple_of(PAGE);
        space.fresh(boot::CANDIDATES, size, candidates, Perms::R)?;
        space.boot_info(machine, config, threads)?;

        let root = space.tables.root;
        write_headers(machine, threads, root, memory);
        Ok(status)
    }
}

fn validate(elf: Elf) -> Result<Elf, String> {
    let first = &elf.segments[0];
    let linked = |segment: &septum_microkit::elf::Segment| segment.range.end <= boot::BOOT_INFO;
    if first.range.start != boot::KERNEL || !elf.segments.iter().all(linked) {
        return Err(format!("it is not linked at {:#x}", boot::KERNEL));
    }
    if first.data.get(MAGIC) != Some(b"ARM\x64") {
        return Err("it does not start with an arm64 Image header".to_owned());
    }
    Ok(elf)
}

fn write_headers(machine: &Machine, threads: &Threads, root: u64, memory: &mut Memory) {
    let load_address = memory.load_addr();
    for (field, value) in [
        (TEXT_OFFSET, load_address - machine.ram[0].start),
        (IMAGE_SIZE, memory.image_size()),
        (FLAGS, FLAGS_VALUE),
    ] {
        memory.write(load_address + field, &value.to_le_bytes());
    }
    let cores = std::array::from_fn(|core| {
        let runs = core == 0
            || threads
                .specs
                .iter()
                .any(|(spec, _)| spec.core as usize == core);
        CoreHeader {
            mpidr: machine.cpus.get(core).copied().unwrap_or(u64::MAX),
            page_table: if runs { root } else { 0 },
        }
    });
    memory.write(
        load_address + boot::HEADER_OFFSET as u64,
        Header {
            load_address,
            cores,
        }
        .as_bytes(),
    );
}

/// The EL2 address space, which all cores share.
struct KernelSpace<'a> {
    tables: Tables,
    next_device: u64,
    memory: &'a mut Memory,
}

impl KernelSpace<'_> {
    fn code_and_ram(&mut self, elf: &Elf, machine: &Machine) -> Result<(), Full> {
        let image = self.memory.load_addr();
        for segment in &elf.segments {
            let physical = |address| image + (address - boot::KERNEL);
            self.map(
                segment.range.start,
                physical(segment.range.start)..physical(segment.range.end),
                segment.perms,
            )?;
        }
        // A core turns its MMU on while it runs from the first page's physical address.
        self.map(image, image..image + PAGE, Perms::RX)?;
        let around = [
            machine.ram[0].start..image,
            image + PAGE..machine.ram[0].end,
        ];
        around
            .iter()
            .chain(&machine.ram[1..])
            .try_for_each(|ram| self.map(ram.start, ram.clone(), Perms::RW))
    }

    fn threads(&mut self, threads: &Threads) -> Result<(), Full> {
        for (index, (spec, ipc_buffer)) in threads.specs.iter().enumerate() {
            let base = boot::thread(index);
            self.fresh(base, PAGE, &[], Perms::RW)?;
            self.fresh(base + boot::THREAD_SPEC, PAGE, spec.as_bytes(), Perms::R)?;
            if let &Some(frame) = ipc_buffer {
                self.map(
                    base + boot::THREAD_IPC_BUFFER,
                    frame..frame + PAGE,
                    Perms::RW,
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
    ) -> Result<(), Full> {
        let mut info = BootInfo {
            threads: threads.specs.len() as u32,
            loads: self.memory.loads().len() as u32,
            debug: (config == Config::Debug).into(),
            labels: if config == Config::Debug {
                Labels::DEBUG
            } else {
                Labels::RELEASE
            },
            uart_kind: machine.uart_kind.into(),
            lines: threads.lines,
            ..FromZeros::new_zeroed()
        };
        match &machine.gic {
            Gic::V2 {
                distributor,
                cpu_interface,
                hypervisor,
                ..
            } => {
                info.gicd = self.device(distributor)?;
                info.gicc = self.device(cpu_interface)?;
                info.gich = self.device(hypervisor)?;
            }
            Gic::V3 {
                distributor,
                redistributors,
            } => {
                info.gicd = self.device(distributor)?;
                info.gicr = self.device(redistributors)?;
            }
        }
        if let Some(uart) = machine.uart {
            info.uart = self.device(&(uart..uart + 1))?;
        }
        let bytes = [info.as_bytes(), self.memory.loads().as_bytes()].concat();
        self.fresh(
            boot::BOOT_INFO,
            (bytes.len() as u64).next_multiple_of(PAGE),
            &bytes,
            Perms::R,
        )?;
        Ok(())
    }

    /// Maps a device's registers, with a hole after them, and gives their new address.
    fn device(&mut self, registers: &Range<u64>) -> Result<u64, Full> {
        let (address, offset) = (self.next_device, registers.start % PAGE);
        let frames = registers.start - offset..registers.end.next_multiple_of(PAGE);
        self.next_device += frames.end - frames.start + PAGE;
        self.tables
            .map(address, frames, Attributes::KERNEL_DEVICE, self.memory)?;
        Ok(address + offset)
    }

    /// Maps a new part of the image, and gives its physical address.
    fn fresh(
        &mut self,
        address: u64,
        size: u64,
        contents: &[u8],
        perms: Perms,
    ) -> Result<u64, Full> {
        let start = self.memory.in_image(size, PAGE, contents)?;
        self.map(address, start..start + size, perms)?;
        Ok(start)
    }

    fn map(&mut self, address: u64, frames: Range<u64>, perms: Perms) -> Result<(), Full> {
        self.tables
            .map(address, frames, Attributes::kernel(perms), self.memory)
    }
}
