//! What a vCPU's parent must hear of, one fault each, before the vCPU runs again.

use septum_gic::physical::{ListRegister, Sgi};
use septum_kernel_core::Report;
use septum_protocols::extension;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Fault;
use septum_protocols::syndrome::class;
use zerocopy::FromZeros;

// The bits of `Events::pending`, in the order in which they are reported.
/// One for each list register whose interrupt has ended.
pub const ENDED: u64 = 0xf;
/// Something has happened that the parent watches for.
pub const WATCHED: u64 = 1 << 4;
/// A system error, which came while a PD ran.
pub const ERROR: u64 = 1 << 6;
/// The first of one for each vCPU that has sent SGIs that no route took.
const SGIS: u64 = 1 << 8;
/// The first of one for each private line that is no SGI, at that line's number.
const LINES: u64 = 1 << 16;
/// The first of one for each doorbell that has been rung along a route, and not listed.
pub const RINGS: u64 = 1 << 32;

/// The event that a private line has risen.
pub fn of_line(line: WiredIrq) -> u64 {
    1 << (line.index() % 32)
}

#[derive(FromZeros)]
pub struct Events {
    pending: u64,
    /// By sender: those SGIs, as bits.
    missed_sgis: [u16; VcpuId::COUNT],
    /// How often the parent has taken the list registers. It tells which faults that has overtaken.
    pub takes: u64,
}

impl Events {
    pub fn any(&self) -> bool {
        self.pending != 0
    }

    pub fn note(&mut self, events: u64) {
        self.pending |= events;
    }

    pub fn note_ended(&mut self, ended: Set<ListRegister>) {
        self.note(ended.bits());
    }

    pub fn note_missed(&mut self, sgi: Sgi, sender: VcpuId) {
        self.missed_sgis[sender] |= 1 << sgi.index();
        self.note(SGIS << sender.index());
    }

    pub fn forget(&mut self, events: u64) {
        self.pending &= !events;
    }

    pub fn forget_all(&mut self) {
        (self.pending, self.missed_sgis) = (0, [0; VcpuId::COUNT]);
    }

    /// Takes the first event out.
    pub fn next(&mut self) -> Option<Report> {
        let event = self.pending & self.pending.wrapping_neg();
        self.forget(event);
        let (fault, first, second) = match event {
            _ if event & ENDED != 0 => (Fault::VgicMaintenance, event.trailing_zeros().into(), 0),
            0 => return None,
            WATCHED => (Fault::VgicMaintenance, extension::WATCHED, 0),
            RINGS.. => (
                Fault::Vppi,
                extension::DOORBELL + u64::from((event / RINGS).trailing_zeros()),
                0,
            ),
            LINES.. => (Fault::Vppi, event.trailing_zeros().into(), 0),
            ERROR => (Fault::Vcpu, class::SERROR << 26, 0),
            _ => {
                let sender = VcpuId::new((event / SGIS).trailing_zeros().into())?;
                let sgis = core::mem::take(&mut self.missed_sgis[sender]);
                (Fault::Sgi, sender.into(), sgis.into())
            }
        };
        Some(Report {
            fault,
            words: [first, second, 0, 0],
            operand: self.takes,
        })
    }
}
