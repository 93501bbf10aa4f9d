"""A processor and its memory, at one point of one path."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from proofs.engine import solver
from proofs.engine.program import Place
from proofs.engine.words import Word, choose, every, fixed, join, unknown

# A claim's own record of what has happened on a path. It must be immutable.
Notes = TypeVar("Notes")

# An address that can have more values than this, or that can range further, is taken for a stray one.
MOST_VALUES, LARGEST_TABLE = 64, 0x4000
# Past this many, it is quicker to find the ends of a table than each of its entries.
FEW = 4


class Refuted(Exception):
    """The claim is false, for the inputs that the message gives."""


class Fork(Exception):
    """The operation must start again, once under each of these conditions."""

    def __init__(self, conditions: list[Word]):
        self.conditions = conditions


class State(Generic[Notes]):
    def __init__(self, pc: int, initial_byte: Callable[[int], int], notes: Notes):
        self.pc, self.operation = pc, 0
        self.notes = notes
        self.path: tuple[Word, ...] = ()
        self.registers: dict[str, Word] = {}
        self.temporaries: dict[str, Word] = {}
        self._initial_byte = initial_byte
        # By address: the word that was stored over it, and which of its bytes.
        self._written: dict[int, tuple[Word, int]] = {}
        self._unknowns = 0

    def copy(self) -> State[Notes]:
        twin = copy.copy(self)
        twin.registers, twin._written = self.registers.copy(), self._written.copy()
        twin.temporaries = self.temporaries.copy()
        return twin

    def fresh(self, name: str, width: int) -> Word:
        """A value that has nothing to do with any earlier one."""
        self._unknowns += 1
        return unknown(f"{name}.{width}#{self._unknowns}", width)

    def assume(self, condition: Word) -> None:
        """Narrows the inputs. Some must remain."""
        if not solver.is_possible(condition, self.path):
            raise RuntimeError("an assumption contradicts the path")
        if not condition.is_fixed:
            self.path += (condition,)

    def can(self, condition: Word) -> bool:
        return solver.is_possible(condition, self.path)

    def require(self, condition: Word, otherwise: str) -> None:
        """Proves a condition for every input that comes this way."""
        if self.can(~condition):
            inputs = solver.example([*self.path, ~condition]).items()
            raise Refuted(f"{otherwise}, with " + ", ".join(f"{name} = {it:#x}" for name, it in inputs))

    def decide(self, condition: Word) -> bool:
        """Forks unless the path decides the condition. So this comes before any change to the state."""
        can_hold = self.can(condition)
        if can_hold and self.can(~condition):
            raise Fork([condition, ~condition])
        return can_hold

    def _astray(self, word: Word) -> Refuted:
        return Refuted(f"{', '.join(sorted(word.names))} can send the instruction at {self.pc:#x} astray")

    def candidates(self, word: Word) -> Sequence[int]:
        """All the values that a word can have, and maybe others between them."""
        found: Sequence[int] | None = solver.values(word, self.path, FEW)
        if found is None and word.span[-1] - word.span[0] < LARGEST_TABLE:
            return word.span
        found = found or solver.cover(word, self.path, LARGEST_TABLE)
        if found is None:
            raise self._astray(word)
        return found

    def numbers(self, word: Word) -> list[int]:
        """Exactly the values that a word can have."""
        found = solver.values(word, self.path, MOST_VALUES)
        if found is None:
            raise self._astray(word)
        return found

    def number(self, word: Word) -> int:
        """Forks for each of those, as `decide` does."""
        found = self.numbers(word)
        if len(found) > 1:
            raise Fork([word.equals(value) for value in found])
        return found[0]

    def __getitem__(self, name: str) -> Word:
        return self.get(Place(name, 0, 64, 64))

    def __setitem__(self, name: str, value: Word | int) -> None:
        self.registers[name] = fixed(value) if isinstance(value, int) else value

    def get(self, place: Place | Word) -> Word:
        """A register that nothing has written may hold anything."""
        if isinstance(place, Word):
            return place
        whole = self.temporaries[place.name] if place.is_temporary else self.registers.get(place.name)
        return (unknown(place.name, place.whole_width) if whole is None else whole).part(
            place.low, place.width
        )

    def has(self, place: Place) -> bool:
        return not place.is_temporary or place.name in self.temporaries

    def set(self, place: Place, value: Word) -> None:
        if place.width != place.whole_width:
            whole = self.get(Place(place.name, 0, place.whole_width, place.whole_width))
            kept = whole & ~(value.ones << place.low)
            value = kept | value.resize(place.whole_width) << place.low
        if place.name != "zero":
            (self.temporaries if place.is_temporary else self.registers)[place.name] = value

    def _byte(self, address: int) -> Word:
        if address in self._written:
            word, at = self._written[address]
            return word.part(8 * at, 8)
        return fixed(self._initial_byte(address), 8)

    def read(self, address: int, size: int) -> Word:
        stored = [self._written.get(address + at) for at in range(size)]
        first = stored[0]
        if first and all(it and it[0] is first[0] and it[1] == first[1] + at for at, it in enumerate(stored)):
            return first[0].part(8 * first[1], 8 * size)
        if not any(stored):
            value = int.from_bytes(bytes(map(self._initial_byte, range(address, address + size))), "little")
            return fixed(value, 8 * size)
        return join(self._byte(address + at) for at in range(size))

    def write(self, address: int, value: Word) -> None:
        for at in range(value.width // 8):
            self._written[address + at] = (value, at)

    def absorb(self, other: State[Notes]) -> None:
        """Becomes both paths. They have reached the same instruction, with the same notes."""
        assert (self.pc, self.operation, self.notes) == (other.pc, other.operation, other.notes)
        shared = 0
        while shared < min(len(self.path), len(other.path)) and self.path[shared] is other.path[shared]:
            shared += 1
        own, others = every(self.path[shared:]), every(other.path[shared:])
        for name, value in (self.registers | other.registers).items():
            place = Place(name, 0, value.width, value.width)
            self.registers[name] = choose(own, self.get(place), other.get(place))
        for address in self._written.keys() | other._written.keys():
            if self._written.get(address) != other._written.get(address):
                self.write(address, choose(own, self._byte(address), other._byte(address)))
        self.path = (*self.path[:shared], own | others)
        self._unknowns = max(self._unknowns, other._unknowns)
