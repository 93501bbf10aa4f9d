"""The gate's one routine for copying touches only the ranges that it is given.

`gate.py` proves which ranges those are, and takes `is_carried_out` for the routine.
"""

from dataclasses import dataclass
from pathlib import Path

from proofs.engine.executor import Executor, arrive
from proofs.engine.program import Program
from proofs.engine.state import Notes, State
from proofs.engine.words import Word, choose, fixed, unknown

STACK, WAY_OUT = 0xF000_0000_0000, 0xF100_0000_0000
STACK_SIZE = 0x1000


@dataclass(frozen=True)
class Range:
    start: Word
    size: Word

    def holds(self, other: "Range") -> Word:
        """In whole numbers: nothing here wraps round."""
        is_inside = self.start.at_most(other.start) & other.size.at_most(self.size)
        return is_inside & (other.start - self.start).at_most(self.size - other.size)


def arguments(state: State[Notes], program: Program) -> tuple[Range, Range]:
    """The source, and the room for it."""
    first, second, third, fourth = (state[name] for name in program.arch.arguments[:4])
    return Range(first, second), Range(third, fourth)


def is_carried_out(source: Range, room: Range) -> Word:
    distance = choose(source.start.below(room.start), room.start - source.start, source.start - room.start)
    return source.size.at_most(room.size) & source.size.at_most(distance)


class Copier(Executor[int]):
    """Its notes count the bytes that have been written."""

    def __init__(self, program: Program, readable: Range, writable: Range):
        super().__init__(program)
        self.readable, self.writable = readable, writable
        self.hooks[WAY_OUT] = arrive

    def load(self, state: State[int], address: Word, size: int) -> Word:
        if address.is_fixed and STACK - STACK_SIZE <= address.bits < STACK:
            return state.read(address.bits, size)
        state.require(self.readable.holds(Range(address, fixed(size))), "it reads outside the source")
        return state.fresh("source", 8 * size)

    def store(self, state: State[int], address: Word, value: Word) -> None:
        if address.is_fixed and STACK - STACK_SIZE <= address.bits < STACK:
            return state.write(address.bits, value)
        state.require(self.writable.holds(Range(address, fixed(value.width // 8))), "it writes past the copy")
        state.notes += value.width // 8


def prove(home: Path, arch: str, sizes: list[range]) -> str:
    program = Program(home / arch / "gate.elf")
    source = Range(unknown("from", 40).resize(64), unknown("size", 10).resize(64))
    room = Range(unknown("to", 40).resize(64), unknown("room"))
    readable = source
    if arch == "riscv64":
        # RISC-V reads the whole of each aligned word in which the source has a byte.
        first = source.start & ~7
        readable = Range(first, (source.start + source.size + 7 & ~7) - first)
    copier, paths = Copier(program, readable, Range(room.start, source.size)), 0
    for some_sizes in sizes:
        state = State(program.symbol("copy_into"), lambda _: 0, 0)
        for name, value in zip(
            program.arch.arguments, (*vars(source).values(), *vars(room).values()), strict=False
        ):
            state[name] = value
        state["sp"], state["zero"], state[program.arch.return_address] = STACK, 0, WAY_OUT
        state.assume(~source.size.below(some_sizes.start) & source.size.below(some_sizes.stop))
        for end in copier.run(state):
            has_copied = end[program.arch.arguments[0]].bit(0)
            end.require(has_copied.equals(is_carried_out(source, room)), "it gives the wrong result")
            written = choose(has_copied, source.size, source.size & 0)
            end.require(written.equals(end.notes), "it writes the wrong number of bytes")
            paths += 1
    return f"{paths} paths"
