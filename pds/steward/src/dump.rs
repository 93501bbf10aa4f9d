//! Reading a dump, which the broker may replace at any time.

use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicU64, fence};

use septum_management::answers::{Dump, Machine};
use septum_management::{Answer, Data, Question, Refusal};
use septum_protocols::operation::Notes;
use zerocopy::IntoBytes;

/// The number of whole dumps so far.
pub fn count(notes: &Notes) -> u64 {
    notes.sequence.load(Acquire) / 2
}

/// Runs `copy`, and makes sure that it has seen one whole dump. Until there is one, the memory holds
/// whatever it did before boot.
fn consistent(notes: &Notes, copy: impl FnOnce(u64) -> usize) -> Result<Answer, Refusal> {
    let sequence = notes.sequence.load(Acquire);
    match sequence {
        0 => return Err(Refusal::NoDump),
        _ if sequence % 2 == 1 => return Err(Refusal::DumpReplaced),
        _ => {}
    }
    let (result, length) = (sequence / 2, copy(sequence / 2));
    fence(Acquire);
    let is_whole = notes.sequence.load(Relaxed) == sequence;
    is_whole
        .then_some(Answer { result, length })
        .ok_or(Refusal::DumpReplaced)
}

pub fn describe(notes: &Notes, machine: Machine, data: Data) -> Result<Answer, Refusal> {
    consistent(notes, |number| {
        let copy = |words: &[AtomicU64; _]| words.each_ref().map(|it| it.load(Relaxed));
        let dump = Dump {
            number,
            vcpu: notes.vcpu.load(Relaxed),
            machine,
            registers: notes.registers.each_ref().map(copy),
        };
        data.write(0, dump.as_bytes());
        size_of::<Dump>()
    })
}

pub fn read(
    notes: &Notes,
    ram: &[AtomicU64],
    asked: Question,
    data: Data,
) -> Result<Answer, Refusal> {
    let (offset, length) = (asked.argument as usize, asked.length as usize);
    let words = (ram
        .get(offset / 8..)
        .and_then(|rest| rest.get(..length / 8)))
    .filter(|_| (offset | length) % 8 == 0 && length <= data.size())
    .ok_or(Refusal::Malformed)?;
    consistent(notes, |_| {
        (data.0.iter().zip(words)).for_each(|(to, word)| to.store(word.load(Relaxed), Relaxed));
        length
    })
}
