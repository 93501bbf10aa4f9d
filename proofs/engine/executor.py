"""Follows every path through a program. A claim's subclass says what lies outside that program."""

from collections.abc import Callable, Iterator
from typing import Generic

from proofs.engine.operations import COMPUTED, compute
from proofs.engine.program import Instruction, Operation, Program
from proofs.engine.state import Fork, Notes, Refuted, State
from proofs.engine.words import Word, choose, fixed, some

# A path that has not ended after this many instructions refutes any claim.
LONGEST_PATH = 100_000
SYSTEM_CALLS = {"CallSupervisor", "ecall"}
# With one thread and no caches, these do nothing. An exclusive store succeeds at once.
CONSTANTS = {"ExclusiveMonitorPass": 1, "ExclusiveMonitorsStatus": 0}
IGNORED = {
    "DataMemoryBarrier",
    "DataSynchronizationBarrier",
    "InstructionSynchronizationBarrier",
    "ClearExclusiveLocal",
    "LOAcquire",
    "LORelease",
    "fence",
    "fence.i",
}


class Arrived(Exception):
    """The path has come to where the claim next looks at it."""


class OutOfBounds(Exception):
    """The path needs inputs past the claim's stated bounds."""


class Executor(Generic[Notes]):
    def __init__(self, program: Program):
        self.program = program
        # By address: what happens before the instruction there, or in its place if that moves the pc.
        self.hooks: dict[int, Callable[[State[Notes]], None]] = {}

    def read(self, state: State[Notes], address: int, size: int) -> Word:
        """A load from anything but plain memory."""
        raise NotImplementedError

    def is_plain(self, address: int) -> bool:
        return True

    def write(self, state: State[Notes], address: int, value: Word) -> None:
        state.write(address, value)

    def system_call(self, state: State[Notes]) -> None:
        raise Refuted(f"a system call at {state.pc:#x}")

    def special(self, state: State[Notes], name: str, inputs: list[Word]) -> Word | None:
        """What the lifter leaves undefined."""
        if name in SYSTEM_CALLS:
            self.system_call(state)
        elif name in CONSTANTS:
            return fixed(CONSTANTS[name])
        elif name == "UndefinedInstructionException":
            state.require(fixed(0, 1), f"it crashes at {state.pc:#x}")
        elif name not in IGNORED:
            raise NotImplementedError(f"{name} at {state.pc:#x}")
        return None

    def load(self, state: State[Notes], address: Word, size: int) -> Word:
        candidates = state.candidates(address)
        if len(candidates) == 1 or not all(map(self.is_plain, candidates)):
            at = state.number(address)
            return state.read(at, size) if self.is_plain(at) else self.read(state, at, size)
        # Most entries of a table are alike, so the commonest goes last and needs no test.
        groups: dict[object, tuple[Word, list[int]]] = {}
        for at in candidates:
            value = state.read(at, size)
            groups.setdefault(value.bits if value.is_fixed else value.term, (value, []))[1].append(at)
        (result, _), *rarer = sorted(groups.values(), key=lambda group: -len(group[1]))
        for value, places in rarer:
            result = choose(some(map(address.equals, places)), value, result)
        return result

    def store(self, state: State[Notes], address: Word, value: Word) -> None:
        self.write(state, state.number(address), value)

    def branches(self, state: State[Notes], condition: Word) -> bool:
        return state.decide(condition)

    def _carry_out(self, state: State[Notes], operation: Operation) -> int | None:
        """Gives the address of the next instruction, if the operation ends this one."""
        code, output, inputs = operation.code, operation.output, [state.get(it) for it in operation.inputs]
        if output is not None and code in COMPUTED:
            state.set(output, compute(code, output.width, *inputs))
        elif code in ("BRANCH", "CALL", "CBRANCH"):
            is_taken = code != "CBRANCH" or self.branches(state, inputs[0].bit(0))
            state.operation += operation.skip if is_taken else 1
            return operation.target if is_taken else None
        elif code in ("BRANCHIND", "CALLIND", "RETURN"):
            return state.number(inputs[0])
        elif code == "STORE":
            self.store(state, inputs[0], inputs[1])
        elif code == "CALLOTHER":
            result = self.special(state, operation.special, inputs)
            if output is not None:
                assert result is not None, operation.special
                state.set(output, result.resize(output.width))
        elif output is not None and code == "LOAD":
            state.set(output, self.load(state, inputs[0], output.width // 8))
        else:
            raise NotImplementedError(f"{code} at {state.pc:#x}")
        state.operation += 1
        return None

    def _select(self, state: State[Notes], instruction: Instruction) -> bool:
        """Takes both ways at once past operations that only compute, as in Arm's CSEL. It saves a fork."""
        branch, *rest = instruction.operations[state.operation :]
        is_to_next = branch.target == state.pc + instruction.length
        skipped = rest if is_to_next else rest[: max(branch.skip - 1, 0)]
        is_taken = state.get(branch.inputs[0]).bit(0)
        if is_taken.is_fixed or not skipped or not all(it.code in COMPUTED for it in skipped):
            return False
        for operation in skipped:
            output = operation.output
            assert output is not None
            result = compute(operation.code, output.width, *map(state.get, operation.inputs))
            state.set(output, choose(is_taken, state.get(output), result) if state.has(output) else result)
        state.operation += 1 + len(skipped)
        return True

    def step(self, state: State[Notes]) -> None:
        """Finishes one instruction."""
        if state.operation == 0 and state.pc in self.hooks:
            self.hooks[state.pc](state)
        instruction, target = self.program.instruction(state.pc), None
        while target is None and state.operation < len(instruction.operations):
            operation = instruction.operations[state.operation]
            if not (operation.code == "CBRANCH" and self._select(state, instruction)):
                target = self._carry_out(state, operation)
        state.temporaries = {}
        state.pc, state.operation = state.pc + instruction.length if target is None else target, 0

    def run(self, start: State[Notes]) -> Iterator[State[Notes]]:
        """Gives the end of each path from a state, and leaves that state as it is."""
        waiting = [(start.copy(), 0)]
        while waiting:
            state, length = waiting.pop()
            try:
                while length < LONGEST_PATH:
                    self.step(state)
                    length += 1
                raise Refuted(f"a path does not end, near {state.pc:#x}")
            except Fork as fork:
                for condition in fork.conditions:
                    twin = state.copy()
                    twin.path += (condition,)
                    waiting.append((twin, length))
            except Arrived:
                yield state
            except OutOfBounds:
                pass


def arrive(_: State[Notes]) -> None:
    """A hook that ends the path."""
    raise Arrived
