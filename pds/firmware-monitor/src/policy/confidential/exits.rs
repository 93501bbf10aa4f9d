//! Entering a VM, serving it, and telling the hypervisor as much of an exit as that needs.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::riscv::cove::*;
use septum_protocols::riscv::instruction::{Transfer, length};
use septum_protocols::riscv::units::csr::*;
use septum_protocols::{Bits, PAGE};

use super::memory::{Arena, entry, pages};
use super::{Confidential, answer, slot};
use crate::csr::status;
use crate::hart::{Gpr, Hart, Mode, Trap, cause};
use crate::partition::Partition;
use crate::policy::{Served, Vm};
use crate::sbi::{self, A0, Call, FAILED, INVALID_ADDRESS, INVALID_PARAM, NOT_SUPPORTED};

const WFI: u64 = 0x1050_0073;
/// `hvip.VSEIP`.
const EXTERNAL: u64 = 1 << 10;

// Values of a slot's `question`. Any other is the instruction that loads, in the upper half.
const NOTHING: u64 = 0;
const RESULTS: u64 = 1;
const LEGACY_RESULT: u64 = 2;

/// All that the hypervisor learns of an exit, beside when the VM's timer is due and what it has enabled.
#[derive(Default)]
pub struct Exit {
    cause: u64,
    /// For `stval`, `htval` and `htinst`.
    value: u64,
    address: u64,
    instruction: u64,
    /// a0 to a7.
    registers: [u64; 8],
    question: u64,
}

impl Exit {
    pub fn plain(cause: u64) -> Self {
        Self {
            cause,
            ..Self::default()
        }
    }

    fn of_call(call: &Call, count: usize, question: u64) -> Self {
        let mut exit = Self {
            question,
            ..Self::plain(cause::VM_ECALL)
        };
        exit.registers[..count].copy_from_slice(&call.arguments[..count]);
        exit.registers[6] = if call.is_legacy() { 0 } else { call.function };
        exit.registers[7] = call.extension;
        exit
    }
}

fn arena<'a>(partition: &Partition<'a>, vm: u64) -> Arena<'a> {
    Arena {
        slot: &partition.shared.vms.slots[slot::index(vm)],
        ram: partition.ram,
    }
}

/// The device of a VM whose line is injected.
fn injected(partition: &Partition, vm: u64) -> Option<usize> {
    let shared = partition.vm_devices?;
    Bits(shared.listed.load(SeqCst)).find(|&at| {
        shared
            .owners
            .get(at)
            .is_some_and(|it| it.load(SeqCst) == vm)
    })
}

/// Interrupts a VM if a line is injected, and not otherwise.
fn signal(partition: &Partition, vm: u64) {
    let pending = arena(partition, vm).csr::<HVIP>();
    let external = injected(partition, vm).map_or(0, |_| EXTERNAL);
    pending.store(pending.load(Relaxed) & !EXTERNAL | external, Relaxed);
}

impl Confidential {
    /// Puts a VM in the hart, with the hypervisor's answer to its last exit.
    pub(super) fn enter(
        &mut self,
        hart: &mut Hart,
        partition: &Partition,
        id: u64,
    ) -> Result<(), u64> {
        let registers = self.registers(partition)?;
        let slot = partition.shared.vms.take(id)?;
        let vm = Vm {
            id,
            units: arena(partition, id).units(),
        };
        self.running = Some((vm, slot.world.get().swap(hart)));
        let given = |number| {
            partition
                .ram
                .load(registers + nacl::gpr(number), 8)
                .unwrap_or(0)
        };
        let x = &mut hart.context.registers.x;
        match slot.question.load(Relaxed) {
            NOTHING => {}
            RESULTS => (x[A0], x[A0 + 1]) = (given(A0), given(A0 + 1)),
            LEGACY_RESULT => x[A0] = given(A0),
            load => {
                if let Some(Transfer { access, .. }) = Transfer::decode((load >> 32) as u32) {
                    hart.set_x(Gpr::of(access), access.loaded(given(A0)));
                }
            }
        }
        signal(partition, id);
        Ok(())
    }

    /// Puts the hypervisor back, and ends its call.
    pub(super) fn exit(&mut self, hart: &mut Hart, partition: &Partition, exit: Exit) {
        let Some((vm, hypervisor)) = self.running.take() else {
            return;
        };
        let (arena, world) = (arena(partition, vm.id), hypervisor.swap(hart));
        let registers = self.registers(partition);
        if let Ok(base) = registers {
            let csrs = [
                (HTVAL, exit.address >> 2),
                (HTINST, exit.instruction),
                (VSTIMECMP, arena.csr::<VSTIMECMP>().load(Relaxed)),
                (VSIE, world.hidden.mie >> 1),
            ];
            let gprs = (A0..).map(nacl::gpr).zip(exit.registers);
            for (offset, value) in
                gprs.chain(csrs.map(|(number, value)| (nacl::csr(number), value)))
            {
                partition
                    .ram
                    .word(base + offset)
                    .inspect(|word| word.store(value, Relaxed));
            }
        }
        arena.slot.world.put(&world);
        arena.slot.question.store(exit.question, Relaxed);
        arena.slot.leave(vm.id);
        let csrs = &mut hart.context.registers.supervisor;
        (csrs.scause, csrs.stval) = (exit.cause, exit.value);
        answer(hart, registers.map(|_| 0));
    }

    /// Deals with an exception that a VM has not taken by itself.
    pub(super) fn exception(
        &mut self,
        hart: &mut Hart,
        partition: &Partition,
        vm: Vm,
        trap: Trap,
    ) -> Served {
        let arena = arena(partition, vm.id);
        let outcome = match trap.cause {
            cause::VM_ECALL => return self.call(hart, partition, vm),
            cause::VIRTUAL_INSTRUCTION if trap.value == WFI && hart.mode == Mode::Supervisor => {
                hart.advance(4);
                // The hypervisor cannot tell that there is nothing to wait for.
                if arena.csr::<HVIP>().load(Relaxed) & hart.hidden.mie != 0 {
                    return Served::Done;
                }
                Ok(Exit {
                    value: WFI,
                    ..Exit::plain(trap.cause)
                })
            }
            cause::VIRTUAL_INSTRUCTION => Err(cause::ILLEGAL_INSTRUCTION),
            cause::INSTRUCTION_GUEST_PAGE => Err(cause::INSTRUCTION_ACCESS),
            cause::LOAD_GUEST_PAGE => access(hart, arena, trap).ok_or(cause::LOAD_ACCESS),
            cause::STORE_GUEST_PAGE => access(hart, arena, trap).ok_or(cause::STORE_ACCESS),
            cause => Err(cause),
        };
        match outcome {
            Ok(exit) => self.exit(hart, partition, exit),
            Err(cause) => raise(hart, arena, Trap { cause, ..trap }),
        }
        Served::Done
    }

    fn call(&mut self, hart: &mut Hart, partition: &Partition, vm: Vm) -> Served {
        let (call, arena) = (Call::of(hart), arena(partition, vm.id));
        let [first, second, third, ..] = call.arguments;
        let outcome = match (call.extension, call.function) {
            (sbi::BASE, sbi::PROBE_EXTENSION) if first == COVG => Ok(1),
            (COVG, ALLOW_EXTERNAL_INTERRUPT | DENY_EXTERNAL_INTERRUPT | COMPLETE) => {
                hart.context.registers.x[A0 + 1] = vm.id;
                return Served::ByBroker;
            }
            (COVG, CLAIM) => Ok(claim(partition, vm.id)),
            (COVG, READ_MEASUREMENT) => measurement(arena, [first, second, third]),
            (COVG, function @ ..=UNSHARE_MEMORY_REGION) => {
                let outcome =
                    pages(first, second).and_then(|range| change_region(arena, function, range));
                answer(hart, outcome.map(|()| 0));
                // The hypervisor hears of it, and has no say.
                if outcome.is_ok() {
                    self.exit(hart, partition, Exit::of_call(&call, 2, NOTHING));
                }
                return Served::Done;
            }
            (COVG, _) => Err(NOT_SUPPORTED),
            _ => {
                hart.advance(4);
                let question = if call.is_legacy() {
                    LEGACY_RESULT
                } else {
                    RESULTS
                };
                self.exit(
                    hart,
                    partition,
                    Exit::of_call(&call, call.argument_count().unwrap_or(0), question),
                );
                return Served::Done;
            }
        };
        answer(hart, outcome)
    }
}

fn claim(partition: &Partition, vm: u64) -> u64 {
    let taken = injected(partition, vm)
        .zip(partition.vm_devices)
        .map(|(device, shared)| {
            shared.listed.fetch_and(!(1 << device), SeqCst);
            partition.extras.devices[device].source
        });
    signal(partition, vm);
    taken.unwrap_or(0).into()
}

/// Writes the only measurement, at the start of one of the VM's own pages.
fn measurement(arena: Arena, [address, size, index]: [u64; 3]) -> Result<u64, u64> {
    (index == 0 && size >= MEASUREMENT_SIZE as u64)
        .then_some(())
        .ok_or(INVALID_PARAM)?;
    for place in arena.entries(pages(address, PAGE)?, entry::is_private)? {
        let page = arena.page(entry::address(place.load(Relaxed)));
        (page.iter().zip(&arena.slot.measurement))
            .for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
    }
    Ok(MEASUREMENT_SIZE as u64)
}

/// A page that becomes shared loses its contents, and so does one that becomes private again.
fn change_region(arena: Arena, function: u64, range: core::ops::Range<u64>) -> Result<(), u64> {
    let region = |wanted| arena.slot.mmio.iter().find(|it| it.get() == wanted);
    match function {
        ADD_MMIO_REGION => region(0..0).ok_or(FAILED)?.set(range),
        REMOVE_MMIO_REGION => region(range).ok_or(INVALID_ADDRESS)?.set(0..0),
        SHARE_MEMORY_REGION => {
            for place in arena.entries(range, entry::is_private)? {
                arena.give_back(entry::address(place.swap(entry::SHARED, Relaxed)));
            }
        }
        // The pages that it gave back are still there.
        _ => {
            for place in arena.entries(range, |found| found & entry::SHARED != 0)? {
                place.store(
                    entry::new(arena.allocate_zeroed()?, entry::PRIVATE),
                    Relaxed,
                );
            }
        }
    }
    Ok(())
}

/// The exit for a load or a store at a page that the VM has left to the hypervisor, or has it emulate.
fn access(
    hart: &mut Hart,
    arena: Arena,
    Trap {
        cause,
        value: address,
    }: Trap,
) -> Option<Exit> {
    const LOAD: u64 = 0x03 | (A0 as u64) << 7;
    const STORE: u64 = 0x23 | (A0 as u64) << 20;
    if arena
        .find(address)
        .is_some_and(|it| it.load(Relaxed) == entry::SHARED)
    {
        return Some(Exit {
            address: address & !(PAGE - 1),
            ..Exit::plain(cause)
        });
    }
    arena
        .slot
        .mmio
        .iter()
        .find(|region| region.get().contains(&address))?;
    let instruction = hart.context.instruction as u32;
    let Transfer { access, float } = Transfer::decode(instruction)?;
    if float
        || access.write != (cause == cause::STORE_GUEST_PAGE)
        || address % u64::from(access.size) != 0
    {
        return None;
    }
    // The hypervisor sees an access of that size to a0, and none of the VM's own instruction.
    let width = u64::from(access.size.ilog2()) << 12;
    let mut exit = Exit {
        address,
        value: address & 3,
        ..Exit::plain(cause)
    };
    match access.write {
        true => {
            (exit.instruction, exit.registers[0]) =
                (STORE | width, access.stored(hart.x(Gpr::of(access))))
        }
        false => (exit.instruction, exit.question) = (LOAD | width, u64::from(instruction) << 32),
    }
    hart.advance(length(instruction));
    Some(exit)
}

/// Has the VM take an exception.
fn raise(hart: &mut Hart, arena: Arena, trap: Trap) {
    let old = arena.csr::<VSSTATUS>().load(Relaxed);
    let kept = old & !(status::SIE | status::SPIE | status::SPP);
    for (to, value) in [
        (
            arena.csr::<VSSTATUS>(),
            kept | (old & status::SIE) << 4 | (hart.mode as u64 & 1) << 8,
        ),
        (arena.csr::<VSEPC>(), hart.pc()),
        (arena.csr::<VSCAUSE>(), trap.cause),
        (arena.csr::<VSTVAL>(), trap.value),
    ] {
        to.store(value, Relaxed);
    }
    hart.context.registers.pc = arena.csr::<VSTVEC>().load(Relaxed) & !3;
    hart.mode = Mode::Supervisor;
}
