//! How QEMU models a board.

use serde::Deserialize;

use crate::{Board, Device};

/// How QEMU models the board.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Qemu {
    /// The executable.
    pub program: String,
    /// The value of `-machine`.
    pub machine: String,
    /// Machine options that Septum needs and a guest on bare QEMU does not.
    pub hypervisor: Option<String>,
    /// The value of `-cpu`.
    pub cpu: Option<String>,
    /// How much RAM the machine has, if that is more than the banks.
    pub ram: Option<u64>,
    /// Whether `-kernel` fails without `-dtb`, since the machine makes no device tree.
    #[serde(default)]
    pub needs_tree: bool,
    /// The first version of QEMU whose machine has virtual interrupts, if older ones lack those.
    pub virtual_interrupts_from: Option<[u32; 3]>,
    /// The number of cores that the machine must be given, if it takes no other.
    pub cores: Option<usize>,
    /// The addresses of its UARTs in the order of `-serial`, if that is not the order of addresses.
    #[serde(default)]
    pub uarts: Vec<u64>,
    /// Further arguments, for every run.
    #[serde(default)]
    pub args: Vec<String>,
    /// What `--count-instructions` adds.
    #[serde(default)]
    pub counting: Counting,
}

/// Options that are added when counting instructions.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counting {
    /// For `-machine`.
    pub machine: Option<String>,
    /// For `-cpu`.
    pub cpu: Option<String>,
}

impl Board {
    /// The number of the `-serial` that is one of its UARTs.
    pub fn qemu_port(&self, uart: &Device) -> usize {
        let (base, mut listed) = (uart.regs[0].base, self.qemu.iter().flat_map(|it| &it.uarts));
        let is_before = |it: &&Device| it.port().is_some() && it.regs[0].base < base;
        (listed.position(|&address| address == base))
            .unwrap_or_else(|| self.devices.values().filter(is_before).count())
    }
}
