"""Questions to Bitwuzla about a path: a sequence of conditions that can hold together."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from bitwuzla import Bitwuzla, Option, Options, Result

from proofs.engine.words import TERMS, UNKNOWNS, Word, formula

Path = Sequence[Word]

_POSSIBLE: dict[frozenset[Any], bool] = {}
_VALUES: dict[tuple[Any, frozenset[Any], int], list[int] | None] = {}


def _bearing_on(word: Word, path: Path) -> list[Word]:
    """The conditions that share an unknown with the word, or with one that does."""
    names, found, rest = word.names, [], list(path)
    while near := [it for it in rest if not names.isdisjoint(it.names)]:
        rest = [it for it in rest if names.isdisjoint(it.names)]
        names = names.union(*(it.names for it in near))
        found += near
    return found


def _key(conditions: Path) -> frozenset[Any]:
    return frozenset(it.term for it in conditions)


class _Solver:
    """Paths share most of their conditions, so one instance answers many questions before it is too full."""

    QUESTIONS = 100

    def __init__(self) -> None:
        self._options = Options()
        self._options.set(Option.PRODUCE_MODELS, True)
        self._options.set(Option.PREPROCESS, False)
        self._asked = 0

    def satisfies(self, conditions: Path) -> bool:
        if self._asked % self.QUESTIONS == 0:
            self._instance = Bitwuzla(TERMS, self._options)
        self._asked += 1
        result = self._instance.check_sat(*map(formula, conditions))
        if result == Result.UNKNOWN:
            raise RuntimeError("the solver gave up")
        return bool(result == Result.SAT)

    def value(self, word: Word) -> int:
        """With the inputs that it has just found."""
        return int(self._instance.get_value(word.term).value(10))


_SOLVER = _Solver()


def is_possible(condition: Word, path: Path) -> bool:
    if condition.is_fixed:
        return condition.bits == 1
    conditions = [condition, *_bearing_on(condition, path)]
    key = _key(conditions)
    if key not in _POSSIBLE:
        _POSSIBLE[key] = _SOLVER.satisfies(conditions)
    return _POSSIBLE[key]


def values(word: Word, path: Path, most: int) -> list[int] | None:
    """All the values that a word can have, or None if there are more than `most`."""
    if word.is_fixed:
        return [word.bits]
    conditions = _bearing_on(word, path)
    key = (word.term, _key(conditions), most)
    if key not in _VALUES:
        found: list[int] = []
        while len(found) <= most and _SOLVER.satisfies(conditions):
            found.append(_SOLVER.value(word))
            conditions.append(~word.equals(found[-1]))
        _VALUES[key] = sorted(found) if len(found) <= most else None
    return _VALUES[key]


def cover(word: Word, path: Path, reach: int) -> range | None:
    """A range that has all the values of a word, and maybe others. None if they are `reach` apart."""
    _SOLVER.satisfies(_bearing_on(word, path))
    one = _SOLVER.value(word)

    def nearest(is_beyond: Callable[[int], Word]) -> int:
        """The least distance from that value beyond which there is none."""
        return bisect_left(range(reach), True, key=lambda it: not is_possible(is_beyond(it), path))

    below = nearest(lambda distance: word.below(max(one - distance, 0)))
    above = nearest(lambda distance: ~word.at_most(min(one + distance, word.ones)))
    return None if reach in (below, above) else range(one - below, one + above + 1, word.span.step)


def example(path: Path) -> dict[str, int]:
    """Values for the unknowns with which the path is taken."""
    _SOLVER.satisfies(path)
    names = sorted({name for condition in path for name in condition.names})
    return {name: _SOLVER.value(UNKNOWNS[name]) for name in names}
