//! The PLIC. The lines of PDs go to their harts' contexts for M-mode.

use septum_gic::plic;
use septum_protocols::boot::of_core;
use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;
use zerocopy::FromZeros;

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

/// What a guest has in its hart's context for S-mode, outside its windows.
#[derive(FromZeros)]
pub struct Saved {
    enables: [u32; WiredIrq::COUNT / 32],
    threshold: u32,
}

impl Saved {
    pub fn save(&mut self, hart: CoreId) {
        let context = Context::supervisor(hart);
        self.threshold = context.threshold().read();
        (context.words().zip(&mut self.enables)).for_each(|(word, kept)| *kept = word.read());
    }

    pub fn restore(&self, hart: CoreId) {
        let context = Context::supervisor(hart);
        (context.words().zip(&self.enables)).for_each(|(word, &kept)| word.write(kept));
        // QEMU's PLIC acts on new enables only when something else is written.
        context.threshold().write(self.threshold);
    }
}

/// Lets only some `lines` interrupt the kernel, and those that a guest would have taken.
pub fn let_in(hart: CoreId, lines: &[u32; WiredIrq::COUNT / 32], watched: Option<&Saved>) {
    for (at, word) in Context::machine(hart).words().enumerate() {
        word.write(lines[at % 32] | watched.map_or(0, |it| it.enables[at % 32]));
    }
}

/// See [`septum_protocols::riscv::CONTEXT`].
pub fn of_guest(hart: CoreId, offset: u64) -> Option<Register<u32>> {
    let own = Context::supervisor(hart).number();
    match plic::Register::at(offset)? {
        register @ (plic::Register::Enable { context, .. }
        | plic::Register::Threshold { context }
        | plic::Register::Claim { context })
            if context == own =>
        {
            Some(in_plic(register))
        }
        _ => None,
    }
}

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

    /// The words that enable the board's sources.
    fn words(self) -> impl Iterator<Item = Register<u32>> {
        let (context, count) = (self.0, (platform().sources as u32).div_ceil(32));
        (0..count).map(move |word| in_plic(plic::Register::Enable { context, word }))
    }

    /// The word that enables a line and 31 others.
    pub fn enables(self, line: WiredIrq) -> Register<u32> {
        in_plic(plic::Register::Enable {
            context: self.0,
            word: line.index() as u32 / 32,
        })
    }
}
