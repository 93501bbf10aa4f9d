//! The graph of a program's instructions.
//!
//! A routine is all that runs from an entry without a call. For compiled code that is a function, and
//! none of its instructions may be left over: one that is shows a jump that has not been understood.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use septum_protocols::extension::WAIT;
use septum_protocols::sel4::syscall::{NB_SEND_RECV, RECV, REPLY_RECV};

use crate::binary::Binary;
use crate::decode::{Flow, Formula, Instruction, ZERO};
use crate::values::{Registers, Table, Value};

/// Stands for the instruction after the routine's return.
pub const RETURN: u64 = u64::MAX;
/// A branch to another function is two steps. The second, which is a call, is this far on.
const TAKEN: u64 = 1;
/// No stack is this deep.
const RUNAWAY_STACK: u64 = 1 << 24;

/// What an instruction does beside going on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Branch,
    /// A store that fails if another core has written the word since it was loaded.
    ExclusiveStore,
    /// With its third argument if that is fixed, which for `memcpy` and `memset` is the size.
    Call(u64, Option<u64>),
    /// To any function whose address the program takes.
    CallByPointer,
    /// With its number, if that is fixed.
    SystemCall(Option<i64>),
    Sleep,
    Leave,
}

impl Kind {
    /// Whether the program does nothing more until its next event.
    pub fn is_sleep(self) -> bool {
        matches!(
            self,
            Self::Sleep | Self::SystemCall(Some(WAIT | RECV | REPLY_RECV | NB_SEND_RECV))
        )
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: Kind,
    pub next: Vec<u64>,
    /// Of the stack, after it.
    pub depth: u64,
}

/// By address.
pub type Routine = BTreeMap<u64, Step>;

pub struct Routines {
    /// By entry.
    pub all: BTreeMap<u64, Routine>,
    /// The functions whose address the program takes.
    pub pointed_to: BTreeSet<u64>,
}

struct Finder<'a, 'file> {
    binary: &'a Binary<'file>,
    found: Routines,
    /// The entries of the routines that are being read, each called by the one before.
    callers: Vec<u64>,
    /// Every address that the code forms. A table ends where another of these begins.
    formed: BTreeSet<u64>,
}

impl Routines {
    /// The compiled functions, and the routines at some more entries.
    pub fn find(binary: &Binary, entries: &[u64]) -> Result<Self> {
        let formed = formed_addresses(binary)?;
        let taken = &binary.words() | &formed;
        let pointed_to = taken
            .into_iter()
            .filter(|it| binary.functions.contains_key(it));
        let mut finder = Finder {
            binary,
            found: Self {
                all: BTreeMap::new(),
                pointed_to: pointed_to.collect(),
            },
            callers: Vec::new(),
            formed,
        };
        for entry in entries.iter().chain(binary.functions.keys()) {
            finder.returns(*entry)?;
        }
        Ok(finder.found)
    }
}

/// The instructions of a compiled function, in the order of their addresses.
fn listing(binary: &Binary, start: u64) -> Result<Vec<(u64, Instruction)>> {
    let (mut all, mut address) = (Vec::new(), start);
    while binary
        .functions
        .get(&start)
        .is_some_and(|&end| address < end)
    {
        let instruction = binary.instruction(address)?;
        let next = address + instruction.length;
        all.push((std::mem::replace(&mut address, next), instruction));
    }
    Ok(all)
}

/// The instruction that completes an address follows the one that begins it, with no other for its register.
fn formed_addresses(binary: &Binary) -> Result<BTreeSet<u64>> {
    let mut formed = BTreeSet::new();
    for &start in binary.functions.keys() {
        let mut begun = BTreeMap::new();
        for (register, formula) in listing(binary, start)?
            .into_iter()
            .flat_map(|it| it.1.writes)
        {
            formed.extend(match formula {
                Formula::Address(address) => Some(address),
                Formula::Offset(base, rest) => begun
                    .get(&base)
                    .map(|&it| u64::wrapping_add_signed(it, rest)),
                _ => None,
            });
            match formula {
                Formula::Upper(half) => begun.insert(register, half),
                _ => begun.remove(&register),
            };
        }
    }
    Ok(formed)
}

impl Finder<'_, '_> {
    /// Reads a routine, and says whether it can return.
    fn returns(&mut self, entry: u64) -> Result<bool> {
        if self.callers.contains(&entry) {
            return Ok(true);
        } else if !self.found.all.contains_key(&entry) {
            self.callers.push(entry);
            let routine = self.read(entry)?;
            self.callers.pop();
            self.found.all.insert(entry, routine);
        }
        Ok(self.found.all[&entry]
            .values()
            .any(|it| it.next.contains(&RETURN)))
    }

    fn read(&mut self, entry: u64) -> Result<Routine> {
        let isa = self.binary.isa;
        let (mut routine, mut waiting) = (Routine::new(), BTreeSet::from([entry]));
        let mut known = BTreeMap::from([(entry, Registers::at_entry(isa))]);
        while let Some(address) = waiting.pop_first() {
            let mut registers = known[&address];
            let step = self.step(entry, address, &mut registers);
            let step = step?;
            ensure!(
                step.depth < RUNAWAY_STACK,
                "the stack grows in a loop at {address:#x}"
            );
            for &next in step.next.iter().filter(|&&it| it != RETURN) {
                let met = known
                    .get(&next)
                    .map_or(registers, |it| it.meet(&registers, isa));
                if known.insert(next, met) != Some(met) {
                    waiting.insert(next);
                }
            }
            routine.insert(address, step);
        }
        for (address, instruction) in listing(self.binary, entry)? {
            let is_filler =
                instruction.flow == Flow::Leave || instruction.writes.iter().all(|it| it.0 == ZERO);
            let is_missed = !routine.contains_key(&address) && !is_filler;
            ensure!(
                !is_missed,
                "nothing leads to the instruction at {address:#x}"
            );
        }
        Ok(routine)
    }

    fn step(&mut self, entry: u64, address: u64, registers: &mut Registers) -> Result<Step> {
        let (isa, instruction) = (self.binary.isa, self.binary.instruction(address & !TAKEN)?);
        let (before, after) = (*registers, address + instruction.length);
        let mut handler = None;
        for (register, formula) in instruction.writes {
            let value = match before.evaluate(formula) {
                stack @ Value::Stack(_) => stack,
                // Only the kernel's assembly changes to another stack, and it leaves the old one empty.
                _ if register == isa.stack_pointer => Value::Stack(0),
                other => other,
            };
            registers.set(register, value);
            // RISC-V's assembly forms the address of a label that a trap is to go to.
            if let (Formula::Offset(..), Value::Constant(label)) = (formula, value) {
                let is_own = entry < label
                    && self
                        .binary
                        .functions
                        .get(&entry)
                        .is_some_and(|&end| label < end);
                handler = (is_own && self.begins_address(address - 4)).then_some(label);
            }
        }
        let is_function = |to| to != entry && self.binary.functions.contains_key(&to);
        let flow = match instruction.flow {
            Flow::JumpVia(base, offset) | Flow::CallVia(base, offset) => {
                match (
                    before.evaluate(Formula::Offset(base, offset)),
                    instruction.flow,
                ) {
                    (Value::Constant(to), Flow::JumpVia(..)) => Flow::Jump(to),
                    (Value::Constant(to), _) => Flow::Call(to),
                    (_, flow) => flow,
                }
            }
            Flow::Branch(to) if address & TAKEN != 0 => Flow::Jump(to),
            flow => flow,
        };
        let size = match before.get(isa.third_argument) {
            Value::Constant(size) => Some(size),
            _ => None,
        };
        let (kind, next) = match flow {
            Flow::ExclusiveStore => (Kind::ExclusiveStore, vec![after]),
            Flow::Next => (Kind::Plain, handler.into_iter().chain([after]).collect()),
            Flow::Call(to) => (
                Kind::Call(to, size),
                self.returns(to)?.then_some(after).into_iter().collect(),
            ),
            Flow::Jump(to) if is_function(to) => (
                Kind::Call(to, size),
                self.returns(to)?.then_some(RETURN).into_iter().collect(),
            ),
            Flow::Branch(to) if is_function(to) => (Kind::Branch, vec![address + TAKEN, after]),
            Flow::Jump(to) => (Kind::Plain, vec![to]),
            Flow::Branch(to) => (Kind::Branch, vec![to, after]),
            Flow::CallVia(base, _) => match before.get(base) {
                // The kernel writes two instructions there, for a vendor's CSR.
                Value::Stack(_) => (Kind::Plain, vec![after]),
                _ => (Kind::CallByPointer, vec![after]),
            },
            Flow::JumpVia(base, _) => match self.targets(entry, before.get(base)) {
                targets if !targets.is_empty() => (Kind::Branch, targets),
                _ if before.depth(isa) == 0 => (Kind::CallByPointer, vec![RETURN]),
                _ => bail!("the jump at {address:#x} may go anywhere"),
            },
            Flow::Return => (Kind::Plain, vec![RETURN]),
            Flow::SystemCall => match before.get(isa.call_number) {
                Value::Constant(number) => (Kind::SystemCall(Some(number as i64)), vec![after]),
                _ => (Kind::SystemCall(None), vec![after]),
            },
            Flow::Sleep => (Kind::Sleep, vec![after]),
            Flow::Leave => (Kind::Leave, vec![]),
        };
        if matches!(flow, Flow::Call(_) | Flow::CallVia(..)) {
            *registers = registers.after_call(isa);
        }
        let depth = registers.depth(isa);
        Ok(Step { kind, next, depth })
    }

    fn begins_address(&self, address: u64) -> bool {
        let writes = self.binary.instruction(address).map(|it| it.writes);
        matches!(writes.as_deref(), Ok([(_, Formula::Upper(_))]))
    }

    /// Where a jump to a computed address may go in the function at `entry`.
    fn targets(&self, entry: u64, address: Value) -> Vec<u64> {
        let own = entry..self.binary.functions.get(&entry).copied().unwrap_or(entry);
        let entries = |Table { start, entry_size }| {
            let end = self
                .formed
                .range(start + 1..)
                .next()
                .copied()
                .unwrap_or(u64::MAX);
            let places = (start..end).step_by(entry_size as usize);
            places.map_while(move |at| self.binary.number(at, entry_size))
        };
        let all: Box<dyn Iterator<Item = u64>> = match address {
            Value::Entry(table) if table.entry_size == 8 => Box::new(entries(table)),
            Value::Target(base, table, 0) => {
                Box::new(entries(table).map(move |it| base.wrapping_add_signed((it as i32).into())))
            }
            Value::Target(base, table, shift) => {
                Box::new(entries(table).map(move |it| base + (it << shift)))
            }
            // Assembly has rows of two instructions, of which the second jumps past them all.
            Value::Within(first) if own.contains(&first) => {
                let way_out = |row: u64| self.binary.instruction(row + 4).ok().map(|it| it.flow);
                Box::new(
                    (first..)
                        .step_by(8)
                        .take_while(move |&row| way_out(row) == way_out(first)),
                )
            }
            _ => return Vec::new(),
        };
        // The entry for an impossible value may name the function's end.
        let inside = all
            .filter(|&it| it != own.end)
            .take_while(|it| own.contains(it));
        let inside = BTreeSet::from_iter(inside);
        inside.into_iter().collect()
    }
}
