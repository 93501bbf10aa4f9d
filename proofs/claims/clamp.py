"""PMP clamping grants nothing outside the partition.

The hart's side is from "Physical Memory Protection" in RISC-V's privileged specification. Addresses are
those of `pmpaddr`, in words of four bytes.
"""

from dataclasses import dataclass
from pathlib import Path

from proofs.engine.merging import MergingExecutor
from proofs.engine.program import Program
from proofs.engine.state import State
from proofs.engine.words import Word, choose, fixed, implies, some, unknown

ENTRIES = 16
OFF, TOR, NA4, NAPOT = range(4)
RIGHTS, LOCKED = 0b111, 7
WORDS_IN_PAGE = 1024
ADDRESS_BITS = 54
# Where the proof puts the function's arguments and its stack.
RESULT, VIEW, GRANTED, STACK, WAY_OUT = (0x1_0000_0000 + 0x1_0000 * at for at in range(5))


@dataclass(frozen=True)
class Pmp:
    addresses: list[Word]
    settings: list[Word]

    def mode(self, entry: int) -> Word:
        return self.settings[entry].part(3, 2)

    def allows(self, entry: int, word: Word, right: Word, grain: Word) -> Word:
        """On a hart that keeps no bit above the 54th, and whose smallest region has `grain` words."""
        address, bottom = (self.addresses[it].part(0, ADDRESS_BITS) for it in (entry, entry - 1))
        fine, mode = grain.resize(ADDRESS_BITS) - 1, self.mode(entry)
        in_range = (bottom & ~fine).at_most(word) & word.below(address & ~fine)
        # A hart that has no NA4 may take it for NAPOT.
        padded = address | fine >> 1
        ignored = choose(mode.equals(NA4) & fine.equals(0), fixed(0, ADDRESS_BITS), padded ^ padded + 1)
        in_block = ((word ^ address) & ~ignored).equals(0)
        matches = ~mode.equals(OFF) & choose(mode.equals(TOR), in_range, in_block)
        return matches & ~(self.settings[entry] & right).equals(0)

    def ends(self, entry: int) -> tuple[Word, Word]:
        """The first and the last word of an entry that is on, on a hart with no limits."""
        address, mode = self.addresses[entry], self.mode(entry)
        in_block = (address & address + 1, address | address + 1)
        in_range = (self.addresses[entry - 1], address - 1)
        first, last = (
            choose(mode.equals(TOR), of_range, choose(mode.equals(NAPOT), of_block, address))
            for of_range, of_block in zip(in_range, in_block, strict=True)
        )
        return first, last

    def fits(self, entry: int, grain: Word) -> Word:
        address, mode = self.addresses[entry], self.mode(entry)
        is_coarse_enough = choose(mode.equals(NA4), grain.equals(1), (~address & grain - 1 >> 1).equals(0))
        return mode.equals(TOR) | is_coarse_enough

    def lies_in(self, entry: int, other: "Pmp", outer: int) -> Word:
        (first, last), (low, high) = self.ends(entry), other.ends(outer)
        has_rights = (self.settings[entry] & ~other.settings[outer] & RIGHTS).equals(0)
        is_inside = low.at_most(first) & first.at_most(last) & last.at_most(high)
        return ~other.mode(outer).equals(OFF) & is_inside & has_rights

    def has_whole_pages(self, entry: int) -> Word:
        """What the tool writes for a partition, as `septum audit` reads it."""
        address, bottom, mode = self.addresses[entry], self.addresses[entry - 1], self.mode(entry)
        is_range = mode.equals(TOR) & ((address | bottom) % WORDS_IN_PAGE).equals(0) & bottom.below(address)
        is_block = mode.equals(NAPOT) & (~address % (WORDS_IN_PAGE // 2)).equals(0)
        return mode.equals(OFF) | (is_range | is_block) & address.below(1 << ADDRESS_BITS - 1)


def _lay_out(state: State[None], start: int, addresses: list[Word], settings: list[Word]) -> None:
    for word in addresses + settings:
        state.write(start, word)
        start += word.width // 8


def _no_memory(address: int) -> int:
    raise LookupError(f"the function reads {address:#x}, which is none of its arguments")


def _entries(name: str, count: int) -> Pmp:
    addresses = [unknown(f"{name}.address{at}") for at in range(ENTRIES)]
    return Pmp(addresses, [unknown(f"{name}.setting{at}", 8) & -(at <= count) for at in range(ENTRIES)])


def _prove_for_a_hart(state: State[None], grain: Word) -> None:
    """An entry that fits the grain, and lies in one of the partition's, allows only what that one does."""
    inner, outer = _entries("inner", 1), _entries("outer", 1)
    word, right = unknown("word", ADDRESS_BITS), fixed(1, 8) << unknown("right", 2) % 3
    premise = outer.has_whole_pages(1) & inner.fits(1, grain) & inner.lies_in(1, outer, 1)
    allows = premise & inner.allows(1, word, right, grain)
    assert state.can(allows)
    state.require(implies(allows, outer.allows(1, word, right, fixed(1))), "the hart allows more")


def prove(home: Path, kernel: str, asked: int, granted: int) -> str:
    """The first `asked` entries of the view may hold anything, and so may `granted` of the partition's."""
    program, view, own = (
        Program(home / "riscv64" / kernel),
        _entries("view", asked),
        _entries("granted", granted),
    )
    grain = fixed(1) << unknown("grain", 4)
    state = State(program.symbol("clamp"), _no_memory, None)
    _lay_out(state, VIEW, view.addresses[1:], [*view.settings[1:], unknown("view.spare", 8)])
    _lay_out(state, GRANTED, own.addresses, own.settings)
    for name, value in dict(a0=RESULT, a1=VIEW, a3=GRANTED, sp=STACK, ra=WAY_OUT, zero=0).items():
        state[name] = value
    state["a2"] = grain << 2

    end = MergingExecutor(program).call(state, WAY_OUT)
    start_of_settings = RESULT + 8 * ENTRIES
    real = Pmp(
        [end.read(RESULT + 8 * at, 8) for at in range(ENTRIES)],
        [end.read(start_of_settings + at, 1) for at in range(ENTRIES)],
    )
    # Every input has come here, by one way or another.
    end.path = ()
    end.assume(grain.at_most(WORDS_IN_PAGE))
    _prove_for_a_hart(end, grain)
    end.require(real.settings[0].equals(0), "it turns the broker's entry on")
    for at in range(1, ENTRIES):
        is_on = ~real.mode(at).equals(OFF)
        assert at > asked or end.can(is_on), "no view keeps this entry"
        end.require(~real.settings[at].bit(LOCKED), f"it locks entry {at}")
        end.require(implies(is_on, real.fits(at, grain)), f"entry {at} is smaller than the grain")
        is_granted = some(real.lies_in(at, own, it) for it in range(1, ENTRIES))
        end.require(implies(is_on, is_granted), f"entry {at} grants what the partition lacks")
    return f"{asked} entries against {granted}"
