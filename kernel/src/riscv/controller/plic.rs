//! The PLIC. The lines of PDs go to their harts' contexts for M-mode.

use septum_gic::plic;
use septum_protocols::boot::of_core;
use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;

use super::devices::{self, Register};
use super::tables::platform;

/// The CSRs by which a guest reaches its part of the controller.
pub const CSRS: [u16; 0] = [];

/// Takes a PD's line, which does not come again before [`complete`].
pub fn claim(hart: CoreId) -> u32 {
    Context::machine(hart).claim().read()
}

pub fn complete(hart: CoreId, line: WiredIrq) {
    Context::machine(hart).claim().write(line.index() as u32);
}

/// The priority above which a virtual source interrupts a hart's guest.
pub fn threshold(hart: CoreId) -> u32 {
    Context::supervisor(hart).threshold().read()
}

/// A guest's context is its broker's to reset.
pub fn reset_guest() {}

fn in_plic(register: plic::Register) -> Register<u32> {
    devices::controller(register.offset())
}

pub fn priority(line: WiredIrq) -> Register<u32> {
    in_plic(plic::Register::Priority {
        source: line.index() as u32,
    })
}

/// One of a hart's two contexts in the PLIC.
#[derive(Clone, Copy)]
pub struct Context(u32);

impl Context {
    pub fn machine(hart: CoreId) -> Self {
        let board = platform();
        Self(of_core(
            &board.machine_contexts,
            &board.more_machine_contexts,
            hart,
        ))
    }

    pub fn supervisor(hart: CoreId) -> Self {
        let board = platform();
        Self(of_core(
            &board.supervisor_contexts,
            &board.more_supervisor_contexts,
            hart,
        ))
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn threshold(self) -> Register<u32> {
        in_plic(plic::Register::Threshold { context: self.0 })
    }

    pub fn claim(self) -> Register<u32> {
        in_plic(plic::Register::Claim { context: self.0 })
    }

    /// The word that enables a line and 31 others.
    pub fn enables(self, line: WiredIrq) -> Register<u32> {
        in_plic(plic::Register::Enable {
            context: self.0,
            word: line.index() as u32 / 32,
        })
    }
}
