"""Runs all paths through a function as one, for a function that has too many to follow singly.

Paths merge where they meet in the same round of each loop. That needs an order in which all of a
round comes before the next, and all of a loop before what follows it. A poor order can only make
this slow. The function's loops must end on conditions that are fixed.
"""

from collections.abc import Container, Iterator

import networkx

from proofs.engine.executor import LONGEST_PATH, Executor
from proofs.engine.program import Program
from proofs.engine.state import Fork, Refuted, State
from proofs.engine.words import Word


def _flow(program: Program, entry: int) -> networkx.DiGraph:
    graph, waiting = networkx.DiGraph(), [entry]
    while waiting:
        address = waiting.pop()
        instruction = program.instruction(address)
        targets = [it.target for it in instruction.operations if it.target is not None]
        if not any(
            it.code in ("BRANCH", "BRANCHIND", "RETURN") and not it.skip for it in instruction.operations
        ):
            targets.append(address + instruction.length)
        waiting += [it for it in targets if it not in graph]
        graph.add_edges_from((address, it) for it in targets)
    return graph


def _order(whole: networkx.DiGraph, graph: networkx.DiGraph) -> Iterator[tuple[int, bool]]:
    """The instructions, with the head of each loop a second time, marked, after its body."""
    parts = networkx.condensation(graph)
    for part in networkx.topological_sort(parts):
        members = parts.nodes[part]["members"]
        head = min((it for it in members if set(whole.pred[it]) - members), default=min(members))
        yield head, False
        if len(members) > 1:
            yield from _order(whole, graph.subgraph(members - {head}))
            yield head, True


class MergingExecutor(Executor[None]):
    def branches(self, state: State[None], condition: Word) -> bool:
        """Takes both ways without asking whether they are possible."""
        if condition.is_fixed:
            return condition.bits == 1
        if state.path and state.path[-1].is_same(condition):
            return True
        if state.path and state.path[-1].is_same(~condition):
            return False
        raise Fork([condition, ~condition])

    def _successors(self, state: State[None], own: Container[int]) -> list[State[None]]:
        """The states at the next of the function's `own` instructions."""
        try:
            self.step(state)
            while state.pc not in own:
                self.step(state)
        except Fork as fork:
            twins = [state.copy() for _ in fork.conditions]
            for twin, condition in zip(twins, fork.conditions, strict=True):
                twin.path += (condition,)
            return [after for twin in twins for after in self._successors(twin, own)]
        return [state]

    def call(self, start: State[None], way_out: int) -> State[None]:
        """The state in which the function at the pc returns to `way_out`."""
        flow = _flow(self.program, start.pc)
        order = [*_order(flow, flow), (way_out, False)]
        position = {place: at for at, place in enumerate(order)}
        own = {*flow, way_out}
        waiting = {0: start.copy()}
        for _ in range(LONGEST_PATH):
            at = min(waiting)
            state = waiting.pop(at)
            if state.pc == way_out:
                return state
            here = position[state.pc, False]
            for after in self._successors(state, own):
                there = position[after.pc, False]
                there = there if there > here else position[after.pc, True]
                if there in waiting:
                    waiting[there].absorb(after)
                else:
                    waiting[there] = after
        raise Refuted("the function does not end")
