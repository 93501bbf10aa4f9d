//! A board, as the linker wants to know it.

use septum_board::pci::MsiKind;
use septum_board::ram::Reserved;
use septum_board::{Board, InterruptController};
use septum_link::{Controller, Its, Machine, Riscv};
use septum_microkit::Target;
use septum_model::Model;
use septum_protocols::boot::Sender;
use septum_protocols::riscv::image::{Aia, FirmwareCsr, LocalLine};

/// What Microkit's rules need to know of the model's board.
pub fn target(model: &Model) -> Target {
    machine(model, &model.board.reserved).target()
}

/// The model's board, with the `reserved` ranges taken out of its RAM.
pub fn machine(model: &Model, reserved: &[Reserved]) -> Machine {
    let board = &model.board;
    let controller = match board.interrupt_controller {
        InterruptController::Gicv2 {
            distributor,
            cpu_interface,
            virtual_control,
            virtual_cpu_interface,
            ..
        } => Controller::Gicv2 {
            distributor: distributor.range(),
            cpu_interface: cpu_interface.range(),
            hypervisor: virtual_control.range(),
            virtual_cpu: virtual_cpu_interface.range(),
        },
        InterruptController::Gicv3 {
            distributor,
            redistributor_stride,
            ..
        } => Controller::Gicv3 {
            distributor: distributor.range(),
            redistributors: (board.interrupt_controller.frames()[1..].iter())
                .map(|it| it.range())
                .collect(),
            stride: redistributor_stride.unwrap_or(0),
        },
        InterruptController::Plic { .. } | InterruptController::Aplic(_) => {
            Controller::Plic(riscv(board).into())
        }
    };
    let console = model.shown_uart();
    let uart = console.map(|uart| uart.regs[0]);
    let mut owned = model
        .partitions
        .iter()
        .flat_map(|p| &p.devices)
        .flat_map(|owned| &owned.device.regs);
    Machine {
        ram: board
            .ram_without(reserved)
            .iter()
            .map(|ram| ram.range())
            .collect(),
        ram_start: board.memory.base,
        cpus: board.cpus.ids.clone(),
        controller,
        uart: (uart.filter(|&uart| !owned.any(|regs| regs.pages().overlaps(uart))))
            .map(|uart| uart.base),
        boot_uart: uart.map(|uart| uart.base),
        port: console.and_then(|uart| uart.port()).unwrap_or_default(),
        release: board.cpus.release.clone(),
        moved_lines: board.private_lines.moved().collect(),
        its: its(model),
    }
}

/// Each device may raise all the lines that its partition has for messages: the guest deals them out.
fn its(model: &Model) -> Option<Its> {
    let msi = model.msi().filter(|msi| msi.kind == MsiKind::Its)?;
    let senders = model.partitions.iter().flat_map(|partition| {
        let lines = partition.message_lines();
        partition.senders().map(move |function| Sender {
            device: msi.first_id + u32::from(function.id()),
            first: lines.start as u16,
            end: lines.end as u16,
        })
    });
    Some(Its {
        registers: msi.regs.range(),
        senders: senders.collect(),
    })
}

/// What the linker needs of a RISC-V board.
fn riscv(board: &Board) -> Riscv {
    let platform = board
        .riscv
        .as_ref()
        .expect("a checked board with no GIC is a RISC-V one");
    let contexts = |hart| {
        (
            platform.machine_context(hart),
            platform.supervisor_context(hart),
        )
    };
    Riscv {
        plic: board.interrupt_controller.frames()[0].range(),
        sources: board.interrupt_controller.lines(),
        contexts: (0..board.cpus.ids.len()).map(contexts).collect(),
        clint: platform.clint.range(),
        timebase: platform.timebase.into(),
        power_off: platform.power_off.map(|off| (off.address, off.value)),
        aliases: platform.aliases.iter().map(|alias| alias.range()).collect(),
        extensions: platform.extensions().map(str::to_owned).collect(),
        address_bits: platform.mmu as u32,
        harmless_csrs: platform.harmless_csrs.clone(),
        firmware_csrs: Vec::from_iter(platform.firmware_csrs.iter().map(|csr| FirmwareCsr {
            number: csr.number.into(),
            writable: csr.writable,
        })),
        pmp_entries: platform.pmp_entries as usize,
        local_line: platform
            .local_irq
            .map_or_else(LocalLine::default, |line| LocalLine {
                hart: line.hart.into(),
                enable: 1 << line.bit,
                source: line.irq.into(),
            }),
        aia: board.interrupt_controller.aplic().map(|aplic| {
            let shape = Aia {
                domain: aplic.supervisor_domain.base,
                machine_files: aplic.machine_files,
                files: aplic.supervisor_files,
                guest_bits: aplic.guest_index_bits.into(),
                hart_bits: aplic.hart_bits.into(),
                identities: aplic.identities.into(),
            };
            septum_link::Aplic {
                machine_domain: aplic.machine_domain.range(),
                files: aplic.files().map(|files| files.range()),
                shape,
            }
        }),
    }
}
