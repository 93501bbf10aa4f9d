//! SBI firmware. RustSBI decodes the calls; this starts the guest and carries them out.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustsbi::spec::hsm::hart_state::{START_PENDING, STARTED, STOPPED};
use rustsbi::{EnvInfo, Fence, HartMask, Hsm, Ipi, Reset, RustSBI, SbiRet, Timer};
use septum_guest::tree::Tree;
use septum_guest::{interrupt, read_csr};

use crate::bits::*;
use crate::start::{self, MAX_HARTS, hart};
use crate::trap::{A0, Frame};
use crate::{board, csr};

/// The firmware's share of RAM, from its first instruction's boundary.
const SIZE: usize = 2 << 20;
/// Every exception but the supervisor's calls.
const DELEGATED: usize = 0xb1ff;
/// Two more states than the specification has.
const ABSENT: usize = 8;
const CLAIMED: usize = 9;

struct Hart {
    state: AtomicUsize,
    entry: [AtomicUsize; 2],
    /// Whether its guest has an IPI to take.
    ipi: AtomicUsize,
    /// The fences that others have asked of it, and those that it has made.
    fences: [AtomicUsize; 2],
}

static HARTS: [Hart; MAX_HARTS] = [const {
    Hart {
        state: AtomicUsize::new(ABSENT),
        entry: [const { AtomicUsize::new(0) }; 2],
        ipi: AtomicUsize::new(0),
        fences: [const { AtomicUsize::new(0) }; 2],
    }
}; MAX_HARTS];

struct Board;

#[derive(RustSBI)]
struct Firmware {
    timer: Board,
    ipi: Board,
    fence: Board,
    hsm: Board,
    reset: Board,
    info: Board,
}

const FIRMWARE: Firmware = Firmware {
    timer: Board,
    ipi: Board,
    fence: Board,
    hsm: Board,
    reset: Board,
    info: Board,
};

/// The next stage's first instruction.
pub fn next_stage() -> usize {
    const NEXT_ADDR: usize = 2;
    // SAFETY: the boot protocol puts a `fw_dynamic_info` there.
    unsafe {
        (start::arguments()[1] as *const usize)
            .add(NEXT_ADDR)
            .read()
    }
}

/// Starts the guest on the boot hart.
pub fn boot(tree: Tree) -> ! {
    board::init(tree);
    for id in tree.cores().filter_map(|core| core.cell("reg", 0)) {
        HARTS[id as usize].state.store(STOPPED, SeqCst);
    }
    start::release_others(stopped);
    // SAFETY: the boot protocol says that the guest starts there.
    unsafe { guest(next_stage(), start::arguments()[0]).enter() }
}

extern "C" fn stopped() -> ! {
    // SAFETY: the guest has asked to start there.
    unsafe { await_start().enter() }
}

fn await_start() -> Frame {
    let own = &HARTS[hart()];
    csr!(csrw "mie", MSI);
    loop {
        serve_others();
        if own.state.load(SeqCst) == START_PENDING {
            return guest(own.entry[0].load(SeqCst), own.entry[1].load(SeqCst));
        }
        interrupt::wait();
    }
}

/// Sets this hart up for the guest, and gives the frame that starts it.
pub fn guest(entry: usize, argument: usize) -> Frame {
    const NAPOT: usize = 0x18;
    let own = boot as *const () as usize & !(SIZE - 1);
    csr!(csrw "pmpaddr1", (own | (SIZE / 2 - 1)) >> 2);
    csr!(csrw "pmpaddr2", usize::MAX);
    csr!(csrw "pmpcfg0", (NAPOT | 7) << 16 | NAPOT << 8);
    csr!(csrw "medeleg", DELEGATED);
    csr!(csrw "mideleg", SSI | STI | SEI);
    csr!(csrw "mcounteren", 7);
    csr!(csrw "mie", MSI);
    csr!(csrw "satp", 0);
    HARTS[hart()].state.store(STARTED, SeqCst);
    let mut frame = Frame {
        pc: entry,
        status: MPP_S,
        ..Frame::default()
    };
    (frame.x[A0], frame.x[A0 + 1]) = (hart(), argument);
    frame
}

/// Handles a trap.
pub fn serve(frame: &mut Frame) {
    match read_csr!("mcause") {
        SUPERVISOR_ECALL => {
            let arguments = core::array::from_fn(|index| frame.x[A0 + index]);
            let result = FIRMWARE.handle_ecall(frame.x[A0 + 7], frame.x[A0 + 6], arguments);
            (frame.x[A0], frame.x[A0 + 1]) = (result.error, result.value);
            frame.pc += 4;
            if HARTS[hart()].state.load(SeqCst) != STARTED {
                *frame = await_start();
            }
        }
        SOFTWARE => serve_others(),
        TIMER => {
            csr!(csrc "mie", MTI);
            csr!(csrs "mip", STI);
        }
        // Only a panic calls from here, to power off.
        MACHINE_ECALL => board::finish(false),
        cause => panic!("trap {cause:#x} at {:#x}", frame.pc),
    }
}

fn serve_others() {
    let own = &HARTS[hart()];
    board::set_msip(hart(), false);
    if own.ipi.swap(0, SeqCst) != 0 {
        csr!(csrs "mip", SSI);
    }
    let asked = own.fences[0].load(SeqCst);
    // SAFETY: fences change no state.
    unsafe { core::arch::asm!("sfence.vma", "fence.i", options(nostack)) };
    own.fences[1].store(asked, SeqCst);
}

fn each(mask: HartMask, act: impl Fn(usize, &Hart)) -> SbiRet {
    let named = HARTS.iter().enumerate().filter(|(id, _)| mask.has_bit(*id));
    let started = named.filter(|(_, hart)| hart.state.load(SeqCst) == STARTED);
    started.for_each(|(id, hart)| act(id, hart));
    SbiRet::success(0)
}

impl Timer for Board {
    fn set_timer(&self, time: u64) {
        board::set_timer(time);
        csr!(csrc "mip", STI);
        csr!(csrs "mie", MTI);
    }
}

impl Ipi for Board {
    fn send_ipi(&self, mask: HartMask) -> SbiRet {
        each(mask, |id, hart| {
            hart.ipi.store(1, SeqCst);
            board::set_msip(id, true);
        })
    }
}

impl Fence for Board {
    fn remote_fence_i(&self, mask: HartMask) -> SbiRet {
        each(mask, |id, hart| {
            let ticket = hart.fences[0].fetch_add(1, SeqCst);
            board::set_msip(id, true);
            // The other hart may be waiting for this one.
            while hart.fences[1].load(SeqCst) <= ticket {
                serve_others();
            }
        })
    }

    fn remote_sfence_vma(&self, mask: HartMask, _: usize, _: usize) -> SbiRet {
        self.remote_fence_i(mask)
    }

    fn remote_sfence_vma_asid(&self, mask: HartMask, _: usize, _: usize, _: usize) -> SbiRet {
        self.remote_fence_i(mask)
    }
}

impl Hsm for Board {
    fn hart_start(&self, id: usize, entry: usize, opaque: usize) -> SbiRet {
        let claim = |hart: &Hart| (hart.state).compare_exchange(STOPPED, CLAIMED, SeqCst, SeqCst);
        match HARTS.get(id).map(claim) {
            None | Some(Err(ABSENT)) => return SbiRet::invalid_param(),
            Some(Err(_)) => return SbiRet::already_available(),
            Some(Ok(_)) => {}
        }
        HARTS[id].entry[0].store(entry, SeqCst);
        HARTS[id].entry[1].store(opaque, SeqCst);
        HARTS[id].state.store(START_PENDING, SeqCst);
        board::set_msip(id, true);
        SbiRet::success(0)
    }

    /// [`serve`] does the waiting, so that the stack does not grow with each stop.
    fn hart_stop(&self) -> SbiRet {
        HARTS[hart()].state.store(STOPPED, SeqCst);
        SbiRet::success(0)
    }

    fn hart_get_status(&self, id: usize) -> SbiRet {
        match HARTS.get(id).map(|hart| hart.state.load(SeqCst)) {
            None | Some(ABSENT) => SbiRet::invalid_param(),
            Some(CLAIMED) => SbiRet::success(START_PENDING),
            Some(state) => SbiRet::success(state),
        }
    }
}

impl Reset for Board {
    fn system_reset(&self, kind: u32, _reason: u32) -> SbiRet {
        board::finish(kind != 0)
    }
}

impl EnvInfo for Board {
    fn mvendorid(&self) -> usize {
        read_csr!("mvendorid")
    }

    fn marchid(&self) -> usize {
        read_csr!("marchid")
    }

    fn mimpid(&self) -> usize {
        read_csr!("mimpid")
    }
}
