"""Bit-vectors that may be partly unknown. A condition is one of width 1.

Each word knows which of its bits are fixed, so that most branches need no solver. Paths repeat each
other's work, so results are cached, and a word lives as long as its process.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

from bitwuzla import Kind, TermManager

TERMS = TermManager()
NO_NAMES: frozenset[str] = frozenset()


@cache
def _sort(width: int) -> Any:
    return TERMS.mk_bv_sort(width)


class Word:
    """`bits` has the values of the bits in `known`, and zeros elsewhere."""

    __slots__ = ("_halves", "_span", "_term", "bits", "is_fixed", "known", "names", "ones", "width")

    def __init__(self, width: int, bits: int, known: int, term: Any, names: frozenset[str]):
        self.width, self.ones = width, (1 << width) - 1
        self.known = known & self.ones
        self.bits = bits & self.known
        self.is_fixed = self.known == self.ones
        self._term: Any = None if self.is_fixed else term
        self.names = NO_NAMES if self.is_fixed else names
        self._span: tuple[int, int] | None = None
        self._halves: tuple[Word, Word] | None = None

    @property
    def span(self) -> range:
        """Has every value that it could have on any path."""
        least, greatest = self._span or (self.bits, self.bits | self.ones & ~self.known)
        return range(least, greatest + 1, ~self.known & self.known + 1)

    @property
    def term(self) -> Any:
        if self._term is None:
            self._term = TERMS.mk_bv_value(_sort(self.width), str(self.bits), 10)
        return self._term

    def __bool__(self) -> bool:
        raise TypeError("only a state or the solver can decide a condition")

    def is_same(self, other: Word) -> bool:
        """Whether the two are one expression."""
        if self.is_fixed or other.is_fixed:
            return self.known == other.known and self.bits == other.bits
        return bool(self.term == other.term)

    def _like(self, other: Word | int) -> Word:
        if isinstance(other, Word):
            assert other.width == self.width
            return other
        assert ~self.ones <= other <= self.ones
        return fixed(other, self.width)

    def _signed(self) -> int:
        return self.bits - (self.bits >> self.width - 1 << self.width)

    def __and__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        for mask, rest in ((other, self), (self, other)):
            if mask.is_fixed and (rest.bits | ~rest.known) & ~mask.bits & self.ones == 0:
                return rest
        zeros = self.known & ~self.bits | other.known & ~other.bits
        return _make(Kind.BV_AND, [self, other], self.bits & other.bits, self.known & other.known | zeros)

    def __or__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        for mask, rest in ((other, self), (self, other)):
            if mask.is_fixed and mask.bits == 0:
                return rest
        bits = self.bits | other.bits
        return _make(Kind.BV_OR, [self, other], bits, self.known & other.known | bits)

    def __xor__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        return _make(Kind.BV_XOR, [self, other], self.bits ^ other.bits, self.known & other.known)

    @cache
    def __invert__(self) -> Word:
        return _make(Kind.BV_NOT, [self], ~self.bits, self.known)

    def _carrying(self, kind: Any, other: Word, bits: int) -> Word:
        """A result in which each bit depends only on the operands' bits up to it."""
        both = self.known & other.known
        return _make(kind, [self, other], bits, both & ~(both + 1))

    def __add__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        if other.is_fixed and other.bits == 0:
            return self
        total = self._carrying(Kind.BV_ADD, other, self.bits + other.bits)
        if not total.is_fixed and (greatest := self.span[-1] + other.span[-1]) <= self.ones:
            total._span = (self.span[0] + other.span[0], greatest)
        return total

    def __sub__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        return self._carrying(Kind.BV_SUB, other, self.bits - other.bits)

    def __mul__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        return self._carrying(Kind.BV_MUL, other, self.bits * other.bits)

    def __floordiv__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        if self.is_fixed and other.is_fixed and other.bits:
            return fixed(self.bits // other.bits, self.width)
        return _make(Kind.BV_UDIV, [self, other])

    def __mod__(self, operand: Word | int) -> Word:
        other = self._like(operand)
        if self.is_fixed and other.is_fixed and other.bits:
            return fixed(self.bits % other.bits, self.width)
        return _make(Kind.BV_UREM, [self, other])

    def _distance(self, operand: Word | int) -> Word:
        """The distance of a shift, at this word's width. A longer one has the same effect."""
        other = fixed(operand, 64) if isinstance(operand, int) else operand.resize(max(operand.width, 8))
        return choose(other.below(self.width), other, fixed(self.width, other.width)).resize(self.width)

    def __lshift__(self, operand: Word | int) -> Word:
        by = self._distance(operand)
        if not by.is_fixed:
            return _make(Kind.BV_SHL, [self, by])
        return _make(Kind.BV_SHL, [self, by], self.bits << by.bits, ~(~self.known << by.bits))

    def __rshift__(self, operand: Word | int) -> Word:
        by = self._distance(operand)
        if not by.is_fixed:
            return _make(Kind.BV_SHR, [self, by])
        return _make(Kind.BV_SHR, [self, by], self.bits >> by.bits, (self.known | ~self.ones) >> by.bits)

    def shift_signed(self, operand: Word | int) -> Word:
        by = self._distance(operand)
        is_fixed = self.is_fixed and by.is_fixed
        return _make(Kind.BV_ASHR, [self, by], self._signed() >> by.bits, -is_fixed)

    def equals(self, operand: Word | int) -> Word:
        other = self._like(operand)
        if (self.bits ^ other.bits) & self.known & other.known:
            return FALSE
        return TRUE if self.is_same(other) else _test(Kind.EQUAL, self, other)

    def below(self, operand: Word | int) -> Word:
        other = self._like(operand)
        if self.bits | self.ones & ~self.known < other.bits:
            return TRUE
        if other.bits | other.ones & ~other.known <= self.bits:
            return FALSE
        return _test(Kind.BV_ULT, self, other)

    def at_most(self, operand: Word | int) -> Word:
        return ~self._like(operand).below(self)

    def below_signed(self, other: Word) -> Word:
        sign = 1 << self.width - 1
        return (self ^ sign).below(other ^ sign)

    @cache
    def part(self, low: int, width: int) -> Word:
        if width == self.width:
            return self
        assert low + width <= self.width
        if self._halves:
            # The result then depends on fewer unknowns.
            lower, upper = self._halves
            if low >= lower.width:
                return upper.part(low - lower.width, width)
            if low + width <= lower.width:
                return lower.part(low, width)
        ends = [low + width - 1, low]
        return _make(Kind.BV_EXTRACT, [self], self.bits >> low, self.known >> low, width, ends)

    def bit(self, at: int) -> Word:
        return self.part(at, 1)

    def resize(self, width: int) -> Word:
        """Cut short, or extended with zeros."""
        if width <= self.width:
            return self.part(0, width)
        more = [width - self.width]
        return _make(Kind.BV_ZERO_EXTEND, [self], self.bits, self.known | ~self.ones, width, more)

    def extend_signed(self, width: int) -> Word:
        known = self.known | (~self.ones if self.known >> self.width - 1 else 0)
        return _make(Kind.BV_SIGN_EXTEND, [self], self._signed(), known, width, [width - self.width])

    def leading_zeros(self) -> Word:
        count = fixed(self.width, self.width)
        for at in range(self.width):
            count = choose(self.bit(at), fixed(self.width - 1 - at, self.width), count)
        return count


@cache
def fixed(value: int, width: int = 64) -> Word:
    return Word(width, value, -1, None, NO_NAMES)


TRUE, FALSE = fixed(1, 1), fixed(0, 1)


UNKNOWNS: dict[str, Word] = {}


def unknown(name: str, width: int = 64) -> Word:
    """Any value. One name is one value."""
    if name not in UNKNOWNS:
        UNKNOWNS[name] = Word(width, 0, 0, TERMS.mk_const(_sort(width), name), frozenset([name]))
    assert UNKNOWNS[name].width == width, name
    return UNKNOWNS[name]


def _names(words: Iterable[Word]) -> frozenset[str]:
    return NO_NAMES.union(*(word.names for word in words))


def _make(
    kind: Any, of: list[Word], bits: int = 0, known: int = 0, width: int = 0, indices: Iterable[int] = ()
) -> Word:
    width = width or of[0].width
    if ~known & (1 << width) - 1 == 0:
        return fixed(bits, width)
    return Word(width, bits, known, TERMS.mk_term(kind, [it.term for it in of], list(indices)), _names(of))


def _test(kind: Any, left: Word, right: Word) -> Word:
    holds = TERMS.mk_term(kind, [left.term, right.term])
    return Word(1, 0, 0, TERMS.mk_term(Kind.ITE, [holds, TRUE.term, FALSE.term]), _names([left, right]))


@cache
def formula(condition: Word) -> Any:
    return TERMS.mk_term(Kind.EQUAL, [condition.term, TRUE.term])


@cache
def choose(condition: Word, then: Word, otherwise: Word) -> Word:
    if condition.is_fixed or then.is_same(otherwise):
        return then if condition.bits else otherwise
    term = TERMS.mk_term(Kind.ITE, [formula(condition), then.term, otherwise.term])
    known = then.known & otherwise.known & ~(then.bits ^ otherwise.bits)
    return Word(then.width, then.bits, known, term, _names([condition, then, otherwise]))


def join(parts: Iterable[Word]) -> Word:
    """One word of several, the lowest first."""

    def prepend(low: Word, high: Word) -> Word:
        bits, known = high.bits << low.width | low.bits, high.known << low.width | low.known
        whole = _make(Kind.BV_CONCAT, [high, low], bits, known, low.width + high.width)
        whole._halves = None if whole.is_fixed else (low, high)
        return whole

    return reduce(prepend, parts)


def every(conditions: Iterable[Word]) -> Word:
    return reduce(Word.__and__, conditions, TRUE)


def some(conditions: Iterable[Word]) -> Word:
    return reduce(Word.__or__, conditions, FALSE)


def implies(premise: Word, conclusion: Word) -> Word:
    return ~premise | conclusion
