"""A route lists only its own line, and never overwrites a live list register.

The proof plays a broker that sets any one route and opens the routes. Then any interrupt comes, and finds
anything in the list registers. The GIC's side is from Arm's specifications, IHI 0048B and IHI 0069.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from proofs.engine.executor import Arrived, Executor, OutOfBounds, arrive
from proofs.engine.program import Program
from proofs.engine.state import Refuted, State
from proofs.engine.words import Word, every, fixed, implies, join, some, unknown
from proofs.snapshot import PAGE, Snapshot, boot

CALL, GIVE, ROUTE, OPEN_ROUTES, VCPU_SLOT = -1, 0x102, 0x103, 1, 330
SYNCHRONOUS, IRQ, SVC_SYNDROME = 0x400, 0x480, 0x15 << 26 | 1 << 25
DEVICES = range(0x7F_4000_0000, 0x80_0000_0000)

# The partition of `systems/routes.xml` has the SGIs, the timers and one device.
OWN_LINES = [*range(16), 27, 30, 34]
DOORBELLS = range(4, 7)
LIST_REGISTERS = 4

GICC_IAR, GICH_ELRSR, GICH_LR = 0x0801_000C, 0x0803_0030, 0x0803_0100
ICC_IAR1, ICH_ELRSR, ICH_LR = (3, 0, 12, 12, 0), (3, 4, 12, 11, 5), (3, 4, 12, 12)


@dataclass(frozen=True)
class ListRegister:
    value: Word

    def _field(self, in_v2: tuple[int, int], in_v3: tuple[int, int]) -> Word:
        return self.value.part(*(in_v2 if self.value.width == 32 else in_v3)).resize(32)

    def line(self) -> Word:
        return self._field((0, 10), (0, 32))

    def real_line(self) -> Word:
        return self._field((10, 10), (32, 13))

    def is_linked(self) -> Word:
        return self._field((31, 1), (61, 1)).bit(0)

    def state(self) -> Word:
        return self._field((28, 2), (62, 2))

    def is_free(self) -> Word:
        """One whose end is still to be reported is not."""
        return self.state().equals(0) & (self.is_linked() | self._field((19, 1), (41, 1)).equals(0))


@dataclass(frozen=True)
class Seen:
    lists: tuple[ListRegister, ...]
    # What the GIC gives when the kernel acknowledges the interrupt. Until that comes, None.
    acknowledged: Word | None = None
    has_listed: bool = False


class Kernel(Executor[Seen]):
    def __init__(self, program: Program, snapshot: Snapshot):
        super().__init__(program)
        self.snapshot, self.frames = snapshot, dict[int, int]()

    def _list(self, state: State[Seen], index: int, value: Word) -> None:
        seen, new = state.notes, ListRegister(value)
        old, line = seen.lists[index], self._acknowledge(state).part(0, 10).resize(32)
        state.require(some(map(line.equals, OWN_LINES)), "it lists an interrupt that is not the partition's")
        is_doorbell = some(map(line.equals, DOORBELLS)) & ~new.is_linked()
        state.require(new.line().equals(line) | is_doorbell, "it lists another line than has come")
        state.require(implies(new.is_linked(), new.real_line().equals(line)), "it links another real line")
        # A line that is active may become pending again.
        is_same = old.line().equals(new.line()) & ~old.is_linked() & (old.state() & ~new.state()).equals(0)
        state.require(old.is_free() | is_same, "it overwrites a live list register")
        state.notes = replace(
            seen, lists=(*seen.lists[:index], new, *seen.lists[index + 1 :]), has_listed=True
        )

    def _free(self, state: State[Seen]) -> Word:
        return join(it.is_free() for it in state.notes.lists)

    def _acknowledge(self, state: State[Seen]) -> Word:
        if state.notes.acknowledged is None:
            raise Refuted("it touches a list register, or acknowledges a line, before any has come")
        return state.notes.acknowledged

    def is_plain(self, address: int) -> bool:
        return address not in DEVICES

    def _physical(self, address: int) -> int:
        page, offset = divmod(address, PAGE)
        if page not in self.frames:
            self.frames[page] = self.snapshot.physical(page * PAGE)
        return self.frames[page] + offset

    def read(self, state: State[Seen], address: int, size: int) -> Word:
        register = self._physical(address)
        if register == GICC_IAR:
            return self._acknowledge(state).resize(32)
        if register == GICH_ELRSR:
            return self._free(state).resize(32)
        if GICH_LR <= register < GICH_LR + 0x100:
            return state.notes.lists[(register - GICH_LR) // 4].value
        return state.fresh(f"gic[{register:#x}]", 8 * size)

    def write(self, state: State[Seen], address: int, value: Word) -> None:
        if self.is_plain(address):
            state.write(address, value)
        elif GICH_LR <= (register := self._physical(address)) < GICH_LR + 0x100:
            self._list(state, (register - GICH_LR) // 4, value)

    def special(self, state: State[Seen], name: str, inputs: list[Word]) -> Word | None:
        register = tuple(it.bits for it in inputs[:5])
        if name == "ExceptionReturn":
            raise Arrived
        if name == "WaitForInterrupt":
            raise OutOfBounds
        if name == "UnkSytemRegWrite":
            if register[:4] == ICH_LR:
                self._list(state, register[4], inputs[5])
            return inputs[5]
        if name != "UnkSytemRegRead":
            return super().special(state, name, inputs)
        if register[:4] == ICH_LR:
            return state.notes.lists[register[4]].value
        if register == ICH_ELRSR:
            return self._free(state)
        return self._acknowledge(state) if register == ICC_IAR1 else state.fresh(f"register{register}", 64)

    def enter(self, state: State[Seen], vector: int, **registers: Word | int) -> list[State[Seen]]:
        """Takes an exception from the thread that was last resumed, and gives the ways out."""
        state.pc, state.operation = self.program.symbol("vectors") + vector, 0
        for name, value in registers.items():
            state[name] = value
        return list(self.run(state))

    def routed_lines(self, state: State[Seen]) -> list[int]:
        """Those for which the vector finds a route. All others go to their owners, as with no routes."""
        line, found = unknown("interrupt", 10), self.program.symbol("follow_route")
        state.notes = replace(state.notes, acknowledged=line)
        self.hooks = dict.fromkeys([found, self.program.symbol("not_listed")], arrive)
        ends, self.hooks = self.enter(state, IRQ), {}
        return [it for end in ends if end.pc == found for it in end.numbers(line)]

    def call(
        self, state: State[Seen], label: int, first: Word, second: Word, third: Word
    ) -> list[State[Seen]]:
        words = dict(x2=first, x3=second, x4=third)
        return self.enter(state, SYNCHRONOUS, x0=VCPU_SLOT, x1=label << 12 | 3, x7=CALL, **words)


def prove(home: Path, version: int, first_line: int) -> str:
    """The route is for any number from `first_line` on."""
    program, board = (
        Program(home / f"aarch64/kernel-gicv{version}.elf"),
        "qemu_virt_aarch64" + "_gicv3" * (version == 3),
    )
    lists = tuple(ListRegister(unknown(f"list{at}", 32 * (version - 1))) for at in range(LIST_REGISTERS))
    with boot(home, "routes.xml", board) as snapshot:

        def is_call_to_vcpu() -> bool:
            is_call = snapshot.register("x7") - 2**64 == CALL and snapshot.register("_thread") == 1
            return is_call and snapshot.register("x0") == VCPU_SLOT

        snapshot.run_to([program.symbol("vectors") + SYNCHRONOUS], is_call_to_vcpu)
        kernel, start = Kernel(program, snapshot), snapshot.state(program, Seen(lists))
        # No second interrupt waits.
        start["tpidr_el2"], start["esr_el2"], start["isr_el1"] = (
            snapshot.register("TPIDR_EL2"),
            SVC_SYNDROME,
            0,
        )
        number, paths, listed = unknown("route.line"), 0, 0
        start.assume(~number.below(first_line))
        # The kernel lists no other kind.
        start.assume(every(it.line().below(1024) for it in lists))
        for routed in kernel.call(start, ROUTE, number, unknown("route.entry"), unknown("route.slot")):
            for opened in kernel.call(routed, GIVE, fixed(0), fixed(0), fixed(OPEN_ROUTES)):
                for line in kernel.routed_lines(opened):
                    # A GICv2 names the sender of an SGI.
                    sender = unknown("sender", 3) if version == 2 and line < 16 else fixed(0, 3)
                    opened.notes = replace(opened.notes, acknowledged=join([fixed(line, 10), sender]))
                    for end in kernel.enter(opened, IRQ):
                        paths, listed = paths + 1, listed + end.notes.has_listed
    assert listed, "no route lists anything"
    return f"{paths} paths, of which {listed} list a line"
