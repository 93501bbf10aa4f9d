"""The gate copies only inside a posted buffer and its window.

The proof plays the broker, and sets a disk's queue up as a driver would. From then on each load from
the guest's RAM, and each reply, may give anything. A *posted* descriptor is one as the gate first read
it after taking a request's head from the available ring. Layouts are from virtio 1.2, sections 2.7 and
4.2, and from `shared-protocols/src/virtio.rs`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from proofs.claims import copying
from proofs.claims.copying import Range
from proofs.engine.executor import Arrived, Executor, OutOfBounds
from proofs.engine.program import Program
from proofs.engine.state import Refuted, State
from proofs.engine.words import FALSE, TRUE, Word, fixed, some
from proofs.snapshot import boot

NB_SEND_RECV, RECV = -3, -7
FROM_BROKER, FROM_BACK_END = 1 << 0, 1 << 1

CONFIG, TO_GATE, RAM, WINDOW = 0x1000_0000, 0x1010_0000, 0x10_0000_0000, 0x2000_0000
REGISTERS_IN_CONFIG = 0x80
EXIT_SERIAL, EXIT, WRITE_EXIT = TO_GATE + 12, TO_GATE + 32, 2
REPLIES, SLOTS = WINDOW + 0x1000, WINDOW + 0x2000
REPLIED, FIRST_REPLY = REPLIES + 8, REPLIES + 16
SLOT_SIZE, RAM_SIZE = 0x1_1000, 16 << 20

# Where the driver puts its queue, from the start of its RAM.
TABLE, AVAILABLE, USED = 0x1000, 0x2000, 0x3000
NEXT, WRITE = 0, 1


@dataclass(frozen=True)
class Request:
    head: Word
    # Each load from the table while this was the newest request: its offset there, and its value.
    loads: tuple[tuple[int, Word], ...] = ()


@dataclass(frozen=True)
class Seen:
    # In the order of their slots, which are taken from the lowest up.
    requests: tuple[Request | None, ...] = ()
    newest: int = 0
    taken: int = 0
    copies_in: int = 0
    copies_out: int = 0


@dataclass(frozen=True)
class Bounds:
    queue_size: int
    requests: int
    descriptors: int
    replies: int


class Gate(Executor[Seen]):
    def __init__(self, program: Program, guest_base: int, bounds: Bounds):
        super().__init__(program)
        self.guest_base, self.bounds = guest_base, bounds
        self.hooks[program.symbol("copy_into")] = self.copy

    def system_call(self, state: State[Seen]) -> None:
        if state.number(state[self.program.arch.arguments[7]]) - 2**64 in (NB_SEND_RECV, RECV):
            state.operation += 1
            raise Arrived

    def is_plain(self, address: int) -> bool:
        return not RAM <= address < RAM + RAM_SIZE

    def read(self, state: State[Seen], address: int, size: int) -> Word:
        seen, offset, queue_size = state.notes, address - RAM, self.bounds.queue_size
        if TABLE <= offset <= TABLE + 16 * queue_size - size:
            request = seen.requests[seen.newest]
            if request is None or sum(it.width for _, it in request.loads) >= 128 * self.bounds.descriptors:
                raise OutOfBounds
            value = state.fresh(f"table[{offset - TABLE}]", 8 * size)
            self._set(state, seen.newest, replace(request, loads=(*request.loads, (offset - TABLE, value))))
        elif AVAILABLE + 4 <= offset < AVAILABLE + 4 + 2 * queue_size:
            if seen.taken == self.bounds.requests:
                raise OutOfBounds
            value, slot = state.fresh("head", 8 * size), [*seen.requests, None].index(None)
            state.notes = replace(seen, newest=slot, taken=seen.taken + 1)
            self._set(state, slot, Request(value))
        elif AVAILABLE <= offset <= AVAILABLE + 6 + 2 * queue_size - size:
            value = state.fresh("available", 8 * size)
        else:
            raise Refuted(f"it reads the guest's RAM at {offset:#x}, outside the queue")
        return value

    def _set(self, state: State[Seen], slot: int, request: Request | None) -> None:
        requests = state.notes.requests
        state.notes = replace(state.notes, requests=(*requests[:slot], request, *requests[slot + 1 :]))

    def write(self, state: State[Seen], address: int, value: Word) -> None:
        offset, size = address - RAM, value.width // 8
        if SLOTS <= address < WINDOW + 0x100_0000:
            raise Refuted(f"it writes a slot at {address:#x}, with no copy")
        elif self.is_plain(address):
            state.write(address, value)
        elif not USED <= offset <= USED + 6 + 8 * self.bounds.queue_size - size:
            raise Refuted(f"it writes the guest's RAM at {offset:#x}, outside the used ring")
        elif offset < USED + 4 + 8 * self.bounds.queue_size and (offset - USED) % 8 == 4:
            self._complete(state, value.part(0, 16))

    def _complete(self, state: State[Seen], head: Word) -> None:
        """The guest has its buffers back."""
        for slot, request in enumerate(state.notes.requests):
            if request and state.decide(request.head.equals(head)):
                return self._set(state, slot, None)
        state.require(FALSE, "it completes a request that is not open")

    def _is_posted(self, request: Request, piece: Range, is_written: bool) -> Word:
        """Whether a piece of the gate's mapping lies in one buffer of the chain that has that direction."""
        words = dict(reversed(request.loads))
        assert all(word.width == 64 for word in words.values()), "the gate reads descriptors in other pieces"
        found, index, is_in_chain = FALSE, request.head, TRUE
        for at in dict.fromkeys(offset // 16 for offset, _ in request.loads):
            address, rest = words[16 * at], words[16 * at + 8]
            length, flags = rest.part(0, 32).resize(64), rest.part(32, 16)
            is_in_chain &= index.equals(at)
            as_guest = Range(piece.start - RAM + self.guest_base, piece.size)
            found |= (
                is_in_chain & flags.bit(WRITE).equals(is_written) & Range(address, length).holds(as_guest)
            )
            is_in_chain, index = is_in_chain & flags.bit(NEXT), rest.part(48, 16)
        return found & Range(fixed(RAM), fixed(RAM_SIZE)).holds(piece)

    def copy(self, state: State[Seen]) -> None:
        source, room = copying.arguments(state, self.program)
        target, seen = Range(room.start, source.size), state.notes
        is_to_guest = state.decide(source.start.below(RAM))
        in_guest, in_window = (target, source) if is_to_guest else (source, target)
        is_allowed = some(
            Range(fixed(SLOTS + slot * SLOT_SIZE), fixed(SLOT_SIZE)).holds(in_window)
            & self._is_posted(request, in_guest, is_to_guest)
            for slot, request in enumerate(seen.requests)
            if request
        )
        state.require(is_allowed, "it copies outside a posted buffer or that request's slot")
        state.notes = replace(
            seen, copies_in=seen.copies_in + is_to_guest, copies_out=seen.copies_out + (not is_to_guest)
        )
        state[self.program.arch.arguments[0]] = copying.is_carried_out(source, room).resize(64)
        state.pc = state.number(state[self.program.arch.return_address])

    def notify(self, state: State[Seen], channels: int) -> list[State[Seen]]:
        """Ends the gate's wait, and gives the states at its next."""
        badge, info = self.program.arch.arguments[:2]
        state[badge], state[info] = channels, 0
        return list(self.run(state))


def _set_up(gate: Gate, state: State[Seen], has_events: bool) -> State[Seen]:
    registers, base = state.read(CONFIG + REGISTERS_IN_CONFIG, 8), gate.guest_base
    writes = [(0x20, has_events << 29), (0x24, 1), (0x20, 1), (0x70, 11), (0x38, gate.bounds.queue_size)]
    writes += [(0x80, base + TABLE), (0x90, base + AVAILABLE), (0xA0, base + USED), (0x44, 1), (0x70, 15)]
    # It serves no queue until the back end has begun its epoch.
    state.write(REPLIES, state.read(WINDOW, 4) - 1)
    for offset, value in writes:
        state.write(EXIT_SERIAL, state.read(EXIT_SERIAL, 4) + 1)
        for at, word in enumerate((fixed(WRITE_EXIT), registers + offset, fixed(value))):
            state.write(EXIT + 8 * at, word)
        [state] = gate.notify(state, FROM_BROKER)
    state.write(REPLIES, state.read(WINDOW, 4))
    return state


def _reply(state: State[Seen], number: int) -> State[Seen]:
    """The back end adds a reply: to any slot, of any length, final or not."""
    for at, (name, width) in enumerate((("slot", 16), ("is_end", 16))):
        state.write(FIRST_REPLY + 16 * number + 2 * at, state.fresh(f"reply.{name}", width))
    state.write(FIRST_REPLY + 16 * number + 4, state.fresh("reply.length", 32))
    state.write(REPLIED, fixed(number + 1, 32))
    return state


def prove(home: Path, board: str, bounds: Bounds, has_events: bool) -> str:
    program = Program(home / ("riscv64" if "riscv" in board else "aarch64") / "gate.elf")
    with boot(home, "disk.xml", board) as snapshot:
        snapshot.run_to_call(program, "septum-gate_p", [NB_SEND_RECV, RECV])
        start = snapshot.state(program, Seen())
        gate = Gate(program, start.read(CONFIG, 8).bits, bounds)
        [start] = gate.run(start)
        states = gate.notify(_set_up(gate, start, has_events), FROM_BACK_END)
        for number in range(bounds.replies):
            # With nothing posted there is nothing to copy, now or later, that another path does not have.
            states = [it for it in states if it.notes.taken]
            states = [end for it in states for end in gate.notify(_reply(it, number), FROM_BACK_END)]
    assert any(it.notes.copies_in for it in states) and any(it.notes.copies_out for it in states)
    return f"{len(states)} paths"
