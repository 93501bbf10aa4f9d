//! A broker, while features connect things to it.

use septum_microkit::{Pd, Vm};
use septum_placement::Emulator;
use septum_protocols::config::{
    Attachable, Doorbell, MAX_QUIESCE_WRITES, QuiesceWrite, Spi, source,
};
use septum_protocols::doorbell;
use septum_protocols::riscv::cove;
use septum_protocols::wiring::broker;
use septum_source::Diagnostics;

/// A broker, while things are still being connected to it.
pub struct Broker {
    pub index: usize,
    pub pd: Pd,
    pub vm: Vm,
    pub spis: Vec<Spi>,
    pub doorbells: Vec<Doorbell>,
    pub gates: doorbell::Table,
    pub quiesce: Vec<QuiesceWrite>,
    pub attachable: Vec<Attachable>,
    /// The devices of its confidential VMs.
    pub confidential: Vec<cove::Device>,
    /// The channel to its attestation PD.
    pub attest: Option<usize>,
    /// The channel to the `iommu` PD, or 0.
    pub iommu: usize,
    /// The channel to its gate.
    pub gate: Option<usize>,
    /// The number of channels in use.
    channels: usize,
}

/// A partition's PDs, and the regions that it shares with health and the console.
pub struct Wired {
    pub broker: Pd,
    pub status: String,
    pub to_vmm: String,
    /// The VMM's name and the region, if it has a terminal.
    pub terminal: Option<(String, String)>,
}

impl Broker {
    /// The broker of partition `index`, with nothing connected.
    pub fn new(index: usize, pd: Pd, vm: Vm, gates: doorbell::Table) -> Self {
        Self {
            index,
            pd,
            vm,
            gates,
            spis: Vec::new(),
            doorbells: Vec::new(),
            quiesce: Vec::new(),
            attachable: Vec::new(),
            confidential: Vec::new(),
            attest: None,
            iommu: 0,
            gate: None,
            channels: broker::FIRST_FREE,
        }
    }

    /// Takes the next free channel. [`Self::check`] says if there were too few.
    pub fn channel(&mut self) -> usize {
        self.channels += 1;
        self.channels - 1
    }

    /// How many more it can take.
    pub fn free_channels(&self) -> usize {
        (septum_microkit::MAX_ID as usize + 1).saturating_sub(self.channels)
    }

    /// Reports what does not fit in a broker's table.
    pub fn check(&self, report: &mut Diagnostics) {
        let (used, most) = (
            self.channels - broker::FIRST_FREE,
            septum_microkit::MAX_ID as usize + 1 - broker::FIRST_FREE,
        );
        if used > most {
            report
                .error(
                    self.pd.span,
                    format!("this partition needs {used} channels; the most is {most}"),
                )
                .help("each device line takes one, as does each other member of a shared memory")
                .help("so does each attachable device, attestation, DMA, and the gate of shared devices");
        }
        if self.quiesce.len() > MAX_QUIESCE_WRITES {
            let message =
                format!("this partition's devices have over {MAX_QUIESCE_WRITES} `quiesce` writes");
            report.error(self.pd.span, message);
        }
    }
}

/// How a broker's table, and so an attestation report, marks a line that `emulator` raises.
pub fn source_of(emulator: Emulator) -> u8 {
    match emulator {
        Emulator::Broker => source::DOORBELL,
        Emulator::Vmm | Emulator::Gate => source::EMULATED,
    }
}
