//! Privileged instructions, CSRs and traps.

use fastrand::Rng;
use septum_firmware_monitor::csr;
use septum_firmware_monitor::hart::{Mode, Trap};
use septum_protocols::firmware::Context;
use softcore_rv64::prelude::bv;
use softcore_rv64::raw::{self, ExceptionType, ExecutionResult};
use zerocopy::FromZeros;

use crate::pair::{FLOATING_POINT, Pair, TSELECT, word};

/// The `funct3` of the six CSR instructions.
const OPERATIONS: [u32; 6] = [1, 2, 3, 5, 6, 7];

/// Runs an instruction on both, and says whether it was legal.
fn step(pair: &mut Pair, instruction: u32) -> bool {
    let model = &mut *pair.model;
    model.nextPC = bv(model.PC.bits().wrapping_add(4));
    let decoded = model.decode_instr(instruction);
    let result = raw::execute(model, decoded);
    if let ExecutionResult::Illegal_Instruction(()) = result {
        raw::handle_illegal(model, bv(instruction.into()));
    }
    let outcome = pair.hart.execute(instruction);
    if let Err(trap) = outcome {
        pair.hart.take(trap);
    }
    // `sstatus.UXL` is read-only where `mstatus.UXL` is, but the model copies it.
    model.mstatus.bits = bv(model.mstatus.bits.bits() & !(3 << 32) | csr::status::UXL);
    let waits = matches!(result, ExecutionResult::Wait_For_Interrupt(()));
    assert_eq!(
        pair.hart.waiting, waits,
        "waiting after {instruction:#010x}"
    );
    pair.assert_same(format_args!("{instruction:#010x}"));
    outcome.is_ok()
}

fn csr_instruction(rng: &mut Rng, number: u16, operation: u32) -> u32 {
    let mut register = || if rng.u8(..4) == 0 { 0 } else { rng.u32(..32) };
    u32::from(number) << 20 | register() << 15 | operation << 12 | register() << 7 | 0x73
}

#[test]
fn every_csr_number_with_every_instruction() {
    let (mut rng, mut present) = (Rng::with_seed(1), 0);
    for number in (0..4096).filter(|it| *it != TSELECT && !FLOATING_POINT.contains(it)) {
        let mut context = Context::new_zeroed();
        let mut pair = Pair::new(&mut context);
        let exists = pair.model.is_csr_defined(number.into());
        assert_eq!(pair.hart.read(number).is_some(), exists, "CSR {number:#x}");
        present += usize::from(exists);
        // For a number that neither has, one state and one instruction will do.
        let first = usize::from(number) % OPERATIONS.len();
        let operations = OPERATIONS.into_iter().cycle().skip(first);
        for operation in operations.take(if exists { 144 } else { 1 }) {
            pair.scramble(&mut rng);
            step(&mut pair, csr_instruction(&mut rng, number, operation));
        }
    }
    assert_eq!(present, 140);
}

#[test]
fn returns_waits_and_fences_in_every_mode() {
    let (mut rng, mut context) = (Rng::with_seed(2), Context::new_zeroed());
    let mut pair = Pair::new(&mut context);
    for (instruction, operands) in [
        (0x3020_0073, 0),
        (0x1020_0073, 0),
        (0x1050_0073, 0),
        (0x1200_0073, 0x01ff_8000),
    ] {
        let mut outcomes = [0; 2];
        for _ in 0..1000 {
            pair.scramble(&mut rng);
            outcomes[usize::from(step(&mut pair, instruction | rng.u32(..) & operands))] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    }
}

/// Those of the hypervisor and Svinval extensions, `DRET`, and what is one bit from a legal one.
#[test]
fn other_system_instructions_match_the_model() {
    let (mut rng, mut context) = (Rng::with_seed(3), Context::new_zeroed());
    let mut pair = Pair::new(&mut context);
    let near = [0x3020_0073u32, 0x1020_0073, 0x1050_0073, 0x1200_0073]
        .into_iter()
        .flat_map(|legal| (7..12).chain(14..32).map(move |bit| legal ^ 1 << bit));
    // From 2, since `ECALL` and `EBREAK` trap as themselves.
    for instruction in (2..4096).map(|function| function << 20 | 0x73).chain(near) {
        if instruction >> 20 & 7 == 0 {
            pair.scramble(&mut rng);
        }
        pair.hart.waiting = false;
        step(&mut pair, instruction);
        pair.model.PC = pair.model.nextPC;
    }
}

#[test]
fn exceptions_go_where_they_are_delegated() {
    use ExceptionType::*;
    let (mut rng, mut context) = (Rng::with_seed(4), Context::new_zeroed());
    let mut pair = Pair::new(&mut context);
    let exceptions = [
        E_Fetch_Addr_Align,
        E_Fetch_Access_Fault,
        E_Illegal_Instr,
        E_Breakpoint,
        E_Load_Addr_Align,
        E_Load_Access_Fault,
        E_SAMO_Addr_Align,
        E_SAMO_Access_Fault,
        E_U_EnvCall,
        E_S_EnvCall,
        E_M_EnvCall,
        E_Fetch_Page_Fault,
        E_Load_Page_Fault,
        E_SAMO_Page_Fault,
    ];
    for exception in exceptions.repeat(200).into_iter().map(|make| make(())) {
        pair.scramble(&mut rng);
        let trap = Trap {
            cause: raw::exceptionType_to_bits(exception).bits(),
            value: word(&mut rng),
        };
        let control = raw::ctl_result::CTL_TRAP(raw::sync_exception {
            trap: exception,
            excinfo: Some(bv(trap.value)),
            ext: None,
        });
        let (mode, pc) = (pair.model.mode(), pair.model.PC);
        pair.model.nextPC = raw::exception_handler(&mut pair.model, mode, control, pc);
        pair.hart.take(trap);
        pair.assert_same(format_args!("{trap:?}"));
    }
}

#[test]
fn interrupts_are_taken_in_order() {
    let (mut rng, mut context) = (Rng::with_seed(5), Context::new_zeroed());
    let mut pair = Pair::new(&mut context);
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..5000 {
        pair.scramble(&mut rng);
        pair.model.dispatch_interrupt();
        let trap = pair.hart.interrupt();
        if let Some(trap) = trap {
            pair.hart.take(trap);
            seen.insert((trap.cause, pair.hart.mode == Mode::Machine));
        }
        pair.assert_same(format_args!("{trap:?}"));
    }
    // Six in M-mode, and three of them in S-mode too.
    assert_eq!(seen.len(), 9);
}
