//! The machine that QEMU is asked for.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use dtoolkit::model::{DeviceTree, DeviceTreeProperty};
use septum_board::{Board, Qemu};
use septum_compile::Image;
use septum_model::Model;

use crate::backing::{self, Socket};
use crate::turns::{is_short_of_cores, take_turns, tick};

/// A board, set up for one run.
pub struct Machine<'a> {
    /// The board.
    pub board: &'a Board,
    /// The arguments that add devices.
    pub plugged_in: Vec<&'a str>,
    /// The network cards and disks among those, and among its own.
    pub sockets: Vec<Socket<'a>>,
    /// The serial port that is shown.
    pub console_port: usize,
    /// Whether the image starts as Septum's kernels do, and not as a guest on bare QEMU.
    pub hypervisor: bool,
    /// Whether the image will turn the board off, and not only halt its cores.
    pub powers_off: bool,
}

impl<'a> Machine<'a> {
    /// A board with nothing added, for a guest that runs without Septum.
    pub fn bare(board: &'a Board) -> Self {
        Self {
            board,
            plugged_in: Vec::new(),
            sockets: Vec::new(),
            console_port: board.console_uart().map_or(0, |uart| board.qemu_port(uart)),
            hypervisor: false,
            powers_off: board.can_power_off(),
        }
    }

    /// The board of a system, with the devices that the system uses and no others.
    pub fn of(model: &'a Model) -> Self {
        let iommu = model.iommu().into_iter().flat_map(|iommu| &iommu.qemu);
        let devices = model.masters().into_iter().flat_map(|it| &it.device.qemu);
        Self {
            plugged_in: iommu.chain(devices).map(String::as_str).collect(),
            sockets: backing::sockets(model),
            console_port: model
                .shown_uart()
                .map_or(0, |uart| model.board.qemu_port(uart)),
            hypervisor: true,
            ..Self::bare(&model.board)
        }
    }

    pub(crate) fn qemu(&self) -> Result<&'a Qemu> {
        let name = &self.board.name;
        self.board.qemu.as_ref().with_context(|| {
            format!("the board file of `{name}` has no [qemu] table; use `septum build`")
        })
    }

    /// Adds the arguments for its cores, its clock and its RAM.
    pub(crate) fn describe(
        &self,
        command: &mut Command,
        image: &Image,
        count_instructions: bool,
    ) -> Result<()> {
        let (board, qemu) = (self.board, self.qemu()?);
        let counting = Some(&qemu.counting).filter(|_| count_instructions);
        let machine = [
            Some(qemu.machine.as_str()),
            qemu.hypervisor.as_deref().filter(|_| self.hypervisor),
            counting.and_then(|counting| counting.machine.as_deref()),
        ];
        command.args(["-machine", &join(&machine)]);
        if let Some(cpu) = &qemu.cpu {
            command.args([
                "-cpu",
                &join(&[Some(cpu), counting.and_then(|c| c.cpu.as_deref())]),
            ]);
        }
        if counting.is_some() {
            command.args([
                "-icount",
                "shift=0,sleep=off",
                "-rtc",
                "clock=vm,base=2026-01-01",
            ]);
        }
        if image.spins && (counting.is_some() || is_short_of_cores(board)) {
            take_turns(command, counting.is_some());
        } else if counting.is_some() && !self.powers_off {
            // Once every hart has halted, QEMU would skip to the end of time, and hang there.
            tick(command, Duration::from_secs(1));
        }
        let banks = board.banks().map(|bank| bank.size).sum();
        let (cores, ram) = (
            qemu.cores.unwrap_or(board.cpus.ids.len()),
            qemu.ram.unwrap_or(banks),
        );
        command.args(["-smp", &cores.to_string()]);
        command.args(["-m", &format!("{}M", ram >> 20)]);
        Ok(())
    }

    /// Adds the arguments that load and start `image`, whose files it writes in `folder`.
    pub(crate) fn load(&self, command: &mut Command, image: &Image, folder: &Path) -> Result<()> {
        let (board, qemu) = (self.board, self.qemu()?);
        let [file, tree] = ["image", "tree"].map(|name| folder.join(name));
        fs::File::create(&file)
            .and_then(|file| image.bytes.write_to(file))
            .context("cannot write the image to a temporary file")?;
        let is_firmware = self.hypervisor && board.kernel_is_firmware() && !image.needs_firmware;
        if is_firmware {
            // The kernel is the M-mode firmware, which every hart enters.
            command.args(["-bios", "none"]);
            for hart in 1..board.cpus.ids.len() {
                let start = format!("loader,addr={:#x},cpu-num={hart}", image.load_addr);
                command.args(["-device", &start]);
            }
        }
        if (image.has_header || image.needs_firmware) && !is_firmware {
            if qemu.needs_tree {
                fs::write(&tree, empty_tree())?;
                command.arg("-dtb").arg(&tree);
            }
            command.arg("-kernel").arg(&file);
        } else {
            let path = quoted(&file);
            let loader = format!(
                "loader,file={path},addr={:#x},cpu-num=0,force-raw=on",
                image.load_addr
            );
            command.args(["-device", &loader]);
        }
        Ok(())
    }
}

/// A path as the value of one of QEMU's options. A doubled comma starts no other option.
pub fn quoted(path: &Path) -> String {
    path.to_string_lossy().replace(',', ",,")
}

fn join(options: &[Option<&str>]) -> String {
    options
        .iter()
        .flatten()
        .copied()
        .collect::<Vec<_>>()
        .join(",")
}

/// A device tree for loaders that insist on one. Neither kernel reads it.
fn empty_tree() -> Vec<u8> {
    let mut tree = DeviceTree::new();
    for cells in ["#address-cells", "#size-cells"] {
        (tree.root).add_property(DeviceTreeProperty::new_unchecked(cells, 2u32));
    }
    tree.to_dtb()
}
