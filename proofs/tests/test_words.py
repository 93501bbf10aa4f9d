"""What a word knows of its own bits saves questions to the solver, so it must agree with the solver."""

import random

import pytest

from proofs.engine import solver
from proofs.engine.operations import BINARY, UNARY, compute
from proofs.engine.words import Word, choose, fixed, join, unknown

WIDTH = 8


def signed(value):
    return value - (value >> 7 << 8)


def overflows(value):
    return not -128 <= value < 128


INTEGERS = {
    "COPY": lambda a: a,
    "INT_ZEXT": lambda a: a,
    "INT_NEGATE": lambda a: ~a,
    "INT_2COMP": lambda a: -a,
    "BOOL_NEGATE": lambda a: ~a & 1,
    "LZCOUNT": lambda a: WIDTH - a.bit_length(),
    "INT_ADD": lambda a, b: a + b,
    "INT_SUB": lambda a, b: a - b,
    "INT_MULT": lambda a, b: a * b,
    "INT_DIV": lambda a, b: a // b if b else -1,
    "INT_REM": lambda a, b: a % b if b else a,
    "INT_AND": lambda a, b: a & b,
    "INT_OR": lambda a, b: a | b,
    "INT_XOR": lambda a, b: a ^ b,
    "INT_LEFT": lambda a, b: a << b,
    "INT_RIGHT": lambda a, b: a >> b,
    "INT_SRIGHT": lambda a, b: signed(a) >> b,
    "INT_EQUAL": lambda a, b: a == b,
    "INT_NOTEQUAL": lambda a, b: a != b,
    "INT_LESS": lambda a, b: a < b,
    "INT_LESSEQUAL": lambda a, b: a <= b,
    "INT_SLESS": lambda a, b: signed(a) < signed(b),
    "INT_SLESSEQUAL": lambda a, b: signed(a) <= signed(b),
    "INT_CARRY": lambda a, b: a + b > 255,
    "INT_SCARRY": lambda a, b: overflows(signed(a) + signed(b)),
    "INT_SBORROW": lambda a, b: overflows(signed(a) - signed(b)),
    "BOOL_AND": lambda a, b: a & b & 1,
    "BOOL_OR": lambda a, b: (a | b) & 1,
    "BOOL_XOR": lambda a, b: (a ^ b) & 1,
}


def operand(chance, name):
    """A word with some bits fixed, a value that it can have, and the condition under which it does."""
    value = chance.choice([0, 1, 3, 8, 127, 128, 255, chance.randrange(256)])
    hidden = chance.choice([0, 255, 7, 0xF0, chance.randrange(256)])
    return unknown(name, WIDTH) & hidden | value & ~hidden, value, unknown(name, WIDTH).equals(value)


def assert_is(word: Word, value, path):
    value &= word.ones
    assert solver.values(word, path, 1) == [value]
    assert value & word.known == word.bits
    assert value in word.span


@pytest.mark.parametrize("code", sorted((UNARY | BINARY).keys() - {"SUBPIECE"}))
def test_an_operation_is_that_of_integers(code):
    chance = random.Random(code)
    for _ in range(40):
        words, values, path = zip(*(operand(chance, it) for it in "ab"[: 1 + (code in BINARY)]), strict=True)
        assert_is(compute(code, WIDTH, *words), INTEGERS[code](*values), path)


def test_words_are_cut_joined_and_chosen():
    chance = random.Random(0)
    for _ in range(100):
        (a, b), (x, y), path = zip(*(operand(chance, it) for it in "ab"), strict=True)
        low = chance.randrange(12)
        assert_is(join([a, b]).part(low, 4), (y << 8 | x) >> low, path)
        assert_is(compute("SUBPIECE", WIDTH, join([a, b]), fixed(1, 32)), y, path)
        assert_is(compute("INT_SEXT", 16, a), signed(x), path)
        assert_is(a << b.part(0, 2), x << y % 4, path)
        assert_is(choose(a.bit(2), a, b), x if x & 4 else y, path)
        assert_is(a.resize(16) + 300 + b.resize(16), x + 300 + y, path)


def test_a_cover_has_every_value_and_a_stray_word_has_none():
    index = unknown("index", 64)
    address = index * 24 + 0x1000
    found = solver.cover(address, [index.below(100)], 0x4000)
    assert set(range(0x1000, 0x1000 + 2400, 24)) <= set(found)
    assert solver.cover(address, [index.below(10_000)], 0x4000) is None
