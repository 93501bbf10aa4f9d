//! What a register is known to hold, as far as that decides where code goes or how deep its stack is.

use crate::decode::{Formula, Isa, Register, ZERO};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(u64),
    /// So many bytes below the stack pointer that the routine was entered with.
    Stack(i64),
    /// An address, plus an index.
    Within(u64),
    /// An entry of a table.
    Entry(Table),
    /// An address, plus such an entry that has been shifted left.
    Target(u64, Table, u32),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    pub start: u64,
    pub entry_size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Registers([Value; ZERO]);

impl Registers {
    pub fn at_entry(isa: &Isa) -> Self {
        let mut all = [Value::Unknown; ZERO];
        all[isa.stack_pointer] = Value::Stack(0);
        Self(all)
    }

    pub fn get(&self, register: Register) -> Value {
        self.0.get(register).copied().unwrap_or(Value::Constant(0))
    }

    /// How far the stack has grown.
    pub fn depth(&self, isa: &Isa) -> u64 {
        match self.get(isa.stack_pointer) {
            Value::Stack(depth) => depth.max(0) as u64,
            _ => 0,
        }
    }

    pub fn evaluate(&self, formula: Formula) -> Value {
        use Value::{Constant, Entry, Stack, Target, Unknown, Within};
        let moved = |value, offset: i64| match value {
            Constant(number) => Constant(number.wrapping_add_signed(offset)),
            Stack(depth) => Stack(depth.wrapping_sub(offset)),
            other if offset == 0 => other,
            _ => Unknown,
        };
        match formula {
            Formula::Constant(number) | Formula::Address(number) | Formula::Upper(number) => {
                Constant(number)
            }
            Formula::Offset(base, offset) => moved(self.get(base), offset),
            Formula::Sum(first, second, shift) => match (self.get(first), self.get(second)) {
                (Constant(base), Entry(table)) => Target(base, table, shift),
                (Entry(table), Constant(base)) => Target(base, table, 0),
                (base @ Stack(_), Constant(offset)) => moved(base, (offset << shift) as i64),
                (Constant(base), _) | (_, Constant(base)) => Within(base),
                _ => Unknown,
            },
            Formula::Difference(first, second) => match (self.get(first), self.get(second)) {
                (base @ Stack(_), Constant(size)) => moved(base, size.wrapping_neg() as i64),
                _ => Unknown,
            },
            Formula::Aligned(base, alignment) => moved(self.get(base), -alignment),
            Formula::Loaded(base, index, entry_size) => match (self.get(base), index) {
                (Constant(start), ..ZERO) | (Within(start), ZERO) => {
                    Entry(Table { start, entry_size })
                }
                _ => Unknown,
            },
            Formula::Other => Unknown,
        }
    }

    pub fn set(&mut self, register: Register, value: Value) {
        if let Some(place) = self.0.get_mut(register) {
            *place = value;
        }
    }

    pub fn after_call(mut self, isa: &Isa) -> Self {
        let changed = (0..ZERO).filter(|it| isa.preserved >> it & 1 == 0);
        changed.for_each(|register| self.0[register] = Value::Unknown);
        self
    }

    /// What holds whichever of two ways the code has come. The stack is as deep as on either.
    pub fn meet(mut self, other: &Self, isa: &Isa) -> Self {
        for (register, (own, other)) in self.0.iter_mut().zip(other.0).enumerate() {
            *own = match (*own, other) {
                (Value::Stack(a), Value::Stack(b)) if register == isa.stack_pointer => {
                    Value::Stack(a.max(b))
                }
                (a, b) if a == b => a,
                _ => Value::Unknown,
            };
        }
        self
    }
}
