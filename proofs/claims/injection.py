"""A request that the broker accepts has origin, priority, order and room.

The proof plays the kernel, the guest and the VMM, and watches the list registers. It reads nothing of
the broker's own state. The calls are those of `shared-protocols/src/extension.rs`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

from proofs.engine.executor import Arrived, Executor
from proofs.engine.program import Program
from proofs.engine.state import State
from proofs.engine.words import TRUE, Word, every, fixed, implies, join, some, unknown
from proofs.snapshot import boot

WAIT = -64
LIST, TAKE, GIVE, ROUTE = range(0x100, 0x104)
VCPU_SLOT, VM_FAULT, BADGE_FAULT = 330, 6, 1 << 62
VMM, FIRST_CHANNEL = 0, 2
FROM_VMM, INJECT = 0x1010_1000, 1

DISTRIBUTOR, ISENABLER, IPRIORITYR, ITARGETSR = 0x0800_0000, 0x100, 0x400, 0x800
# A data abort from a store of w1, whose size goes at bit 22.
STORE = 0x24 << 26 | 1 << 25 | 1 << 24 | 1 << 16 | 1 << 6 | 6
PENDING, ACTIVE, HW = 28, 29, 31

LINES = range(192, 199)
LIST_REGISTERS = 4
BUSY_PRIORITY = 16
EMPTY = fixed(0, 32)

# What the four list registers hold.
Lists = tuple[Word, ...]
# The lines that come in each wake-up.
Arrivals = list[tuple[int, ...]]


class Broker(Executor[Lists]):
    def _list(self, state: State[Lists], words: list[Word]) -> None:
        indices = [state.number(word >> 32) for word in words]
        for index, word in zip(indices, words, strict=True):
            state.require(state.notes[index].equals(EMPTY), "it lists a line over another")
            state.notes = (*state.notes[:index], word.part(0, 32) & ~(1 << HW), *state.notes[index + 1 :])

    def system_call(self, state: State[Lists]) -> None:
        number = state.number(state["x7"]) - 2**64
        if number == WAIT:
            words = [state[name] for name in ("x3", "x4", "x5")]
            self._list(state, words[: [*(state.decide(it.equals(0)) for it in words), True].index(True)])
            state.operation += 1
            raise Arrived
        label = state.number(state["x1"] >> 12) if state.number(state["x0"]) == VCPU_SLOT else None
        if label == LIST:
            self._list(state, [state["x2"]])
        elif label == TAKE:
            state["x2"], state["x3"] = join(state.notes[:2]), join(state.notes[2:])
            state["x4"], state["x5"], state.notes = 0, 0, (EMPTY,) * LIST_REGISTERS
        elif label == GIVE:
            given = [state[name].part(low, 32) for name in ("x2", "x3") for low in (0, 32)]
            used = [(at, it) for at, it in enumerate(given) if not state.decide(it.equals(EMPTY))]
            self._list(state, [join([entry, fixed(at, 32)]) for at, entry in used])
        elif label == ROUTE:
            state.require(~state["x3"].bit(PENDING), "it has the kernel list a checked line")
        state["x0"], state["x1"] = 0, 0

    def wake(self, states: list[State[Lists]], **registers: Word | int) -> list[State[Lists]]:
        for state in states:
            for name, value in registers.items():
                state[name] = value
        return [end for state in states for end in self.run(state)]

    def notify(self, states: list[State[Lists]], lines: tuple[int, ...], by_vmm: bool) -> list[State[Lists]]:
        channels = sum(1 << FIRST_CHANNEL + LINES.index(line) for line in lines)
        return self.wake(states, x0=channels | by_vmm << VMM, x1=0)

    def store_to_distributor(
        self, states: list[State[Lists]], offset: int, value: Word
    ) -> list[State[Lists]]:
        syndrome = STORE | (value.width // 16) << 22
        words = dict(x2=0x4000_0000, x3=DISTRIBUTOR + offset, x4=0, x5=syndrome)
        return self.wake(states, x0=BADGE_FAULT, x1=VM_FAULT << 12 | 4, x6=value.resize(64), **words)


def _push(state: State[Lists], head: Word, lines: Word) -> None:
    written = state.number(state.read(FROM_VMM, 4))
    state.write(FROM_VMM + 8 + 16 * written, join([head, lines]))
    state.write(FROM_VMM, fixed(written + 1, 32))


def _priority(line: int) -> Word:
    """The five bits that a list register keeps."""
    return unknown(f"priority{line}", 5)


def _set_up(broker: Broker, start: State[Lists], lines: tuple[int, ...], busy: range) -> list[State[Lists]]:
    """The guest gives each line any priority, and is in the handlers of the `busy` ones."""
    states = broker.store_to_distributor([start], 0, fixed(1, 32))
    for line in [*lines, *busy]:
        priority = fixed(BUSY_PRIORITY, 5) if line in busy else _priority(line)
        states = broker.store_to_distributor(states, IPRIORITYR + line, join([fixed(0, 3), priority]))
        states = broker.store_to_distributor(states, ITARGETSR + line, fixed(1, 8))
    states = broker.store_to_distributor(states, ISENABLER + LINES.start // 8, fixed(2 ** len(LINES) - 1, 32))
    for line in busy:
        states = broker.notify(states, (line,), by_vmm=False)
        for state in states:
            _push(state, fixed(INJECT), fixed(line + 1))
        states = broker.notify(states, (), by_vmm=True)
        for state in states:
            state.notes = tuple(it & ~(1 << PENDING) | (it & 1 << PENDING) << 1 for it in state.notes)
    return states


def _arrivals(lines: tuple[int, ...]) -> Iterator[Arrivals]:
    """Every order in which lines can come, together or apart."""
    if not lines:
        yield []
    for count in range(1, len(lines) + 1):
        for first in combinations(lines, count):
            for later in _arrivals(tuple(it for it in lines if it not in first)):
                yield [first, *later]


@dataclass(frozen=True)
class Outcome:
    """The list registers, after a request."""

    state: State[Lists]
    arrivals: Arrivals
    busy: range

    def _count(self, line: int, bit: int) -> Word:
        counts = ((it.part(0, 10).equals(line) & it.bit(bit)).resize(3) for it in self.state.notes)
        return sum(counts, fixed(0, 3))

    def is_listed(self, line: int) -> Word:
        return self._count(line, PENDING).equals(1)

    def check(self, head: Word, request: Word) -> None:
        state = self.state
        moments = {line: moment for moment, lines in enumerate(self.arrivals) for line in lines}
        is_injection = head.part(0, 16).equals(INJECT)
        names = [request.part(16 * at, 16) for at in range(LIST_REGISTERS)]
        is_named = {line: is_injection & some(it.equals(line + 1) for it in names) for line in moments}

        listed = sum((self.is_listed(line).resize(3) for line in moments), fixed(0, 3))
        in_use = sum(((~it.equals(EMPTY)).resize(3) for it in state.notes), fixed(0, 3))
        state.require(
            in_use.equals(listed + len(self.busy)), "origin: it lists a line with no event, or twice"
        )
        state.require(
            every(implies(self.is_listed(it), is_named[it]) for it in moments),
            "origin: it lists a line unasked",
        )

        def overtakes(one: int, other: int, has_claim: Word) -> Word:
            return self.is_listed(one) & ~self.is_listed(other) & has_claim

        pairs = [(one, other) for one in moments for other in moments if one != other]
        is_more_urgent = (overtakes(a, b, _priority(b).below(_priority(a))) for a, b in pairs)
        state.require(~some(is_more_urgent), "priority: it leaves a more urgent line out")
        is_older = (
            overtakes(a, b, _priority(b).equals(_priority(a))) for a, b in pairs if moments[b] < moments[a]
        )
        state.require(~some(is_older), "order: it leaves an older line out")

        state.require(
            every(self._count(it, ACTIVE).equals(1) for it in self.busy), "room: an active line is lost"
        )
        is_whole = every(
            it.equals(0) | some(it.equals(n + 1) & self.is_listed(n) for n in moments) for it in names
        )
        state.require(listed.equals(0) | is_whole, "room: it carries a request out in part")


def _request(lines: tuple[int, ...], is_any: bool) -> tuple[Word, Word, Word]:
    """Its two words, and what is assumed of them."""
    names = [unknown(f"request.name{at}", 16) for at in range(LIST_REGISTERS)]
    if is_any:
        return unknown("request.head"), join(names), TRUE
    are_waiting = every(it.equals(0) | some(it.equals(line + 1) for line in lines) for it in names)
    has_no_gap = every(implies(one.equals(0), later.equals(0)) for one, later in pairwise(names))
    return fixed(INJECT), join(names), are_waiting & has_no_gap


def prove(home: Path, waiting: int, busy: int, is_any_request: bool, in_every_order: bool) -> str:
    """Lines come, and then the VMM's request: in the wake-up of the last to come, or in the next.

    The request is any 128 bits, or else any injection that names only those lines. Unless the lines come
    in every order, they come one at a time from the highest number down, and the request after them.
    """
    program, lines = Program(home / "aarch64/irq-broker.elf"), tuple(LINES[:waiting])
    handled, (head, request, assumed) = LINES[len(LINES) - busy :], _request(lines, is_any_request)
    histories = [[*it, *more] for it in _arrivals(lines) for more in ([], [()])]
    broker, paths, most = Broker(program), 0, 0
    with boot(home, "lines.xml", "qemu_virt_aarch64") as snapshot:
        snapshot.run_to_call(program, "p_broker", [WAIT])
        [start] = broker.run(snapshot.state(program, (EMPTY,) * LIST_REGISTERS))
        ready = _set_up(broker, start, lines, handled)
        for arrivals in histories if in_every_order else [[*((it,) for it in reversed(lines)), ()]]:
            states = [it.copy() for it in ready]
            for group in arrivals[:-1]:
                states = broker.notify(states, group, by_vmm=False)
            for state in states:
                Outcome(state, arrivals, handled).check(fixed(0), fixed(0))
                state.assume(assumed)
                _push(state, head, request)
                for end in broker.notify([state], arrivals[-1], by_vmm=True):
                    Outcome(end, arrivals, handled).check(head, request)
                    paths, most = paths + 1, max(most, sum(end.can(it.bit(PENDING)) for it in end.notes))
    assert most == min(waiting, LIST_REGISTERS - busy), "the largest honest request is never accepted"
    return f"{paths} paths"
