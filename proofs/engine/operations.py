"""The meaning of each P-code operation that only computes, as Ghidra's reference manual defines it."""

from collections.abc import Callable
from functools import cache

from proofs.engine.words import Word, fixed


def _sign(word: Word) -> Word:
    return word.bit(word.width - 1)


# The caller extends each result with zeros, or cuts it, to the width of its output.
UNARY: dict[str, Callable[[Word], Word]] = {
    "COPY": lambda a: a,
    "INT_ZEXT": lambda a: a,
    "INT_NEGATE": lambda a: ~a,
    "INT_2COMP": lambda a: fixed(0, a.width) - a,
    "BOOL_NEGATE": lambda a: ~a.bit(0),
    "LZCOUNT": Word.leading_zeros,
}

BINARY: dict[str, Callable[[Word, Word], Word]] = {
    "INT_ADD": Word.__add__,
    "INT_SUB": Word.__sub__,
    "INT_MULT": Word.__mul__,
    "INT_DIV": Word.__floordiv__,
    "INT_REM": Word.__mod__,
    "INT_AND": Word.__and__,
    "INT_OR": Word.__or__,
    "INT_XOR": Word.__xor__,
    "INT_LEFT": Word.__lshift__,
    "INT_RIGHT": Word.__rshift__,
    "INT_SRIGHT": Word.shift_signed,
    "INT_EQUAL": Word.equals,
    "INT_NOTEQUAL": lambda a, b: ~a.equals(b),
    "INT_LESS": Word.below,
    "INT_LESSEQUAL": Word.at_most,
    "INT_SLESS": Word.below_signed,
    "INT_SLESSEQUAL": lambda a, b: ~b.below_signed(a),
    "INT_CARRY": lambda a, b: (a + b).below(a),
    "INT_SCARRY": lambda a, b: _sign(~(a ^ b) & (a ^ a + b)),
    "INT_SBORROW": lambda a, b: _sign((a ^ b) & (a ^ a - b)),
    "BOOL_AND": lambda a, b: a.bit(0) & b.bit(0),
    "BOOL_OR": lambda a, b: a.bit(0) | b.bit(0),
    "BOOL_XOR": lambda a, b: a.bit(0) ^ b.bit(0),
    "SUBPIECE": lambda a, b: a >> 8 * b.bits,
}

COMPUTED = {"INT_SEXT", *UNARY, *BINARY}


@cache
def compute(code: str, width: int, *inputs: Word) -> Word:
    if code == "INT_SEXT":
        return inputs[0].extend_signed(width)
    if len(inputs) == 1:
        return UNARY[code](inputs[0]).resize(width)
    return BINARY[code](inputs[0], inputs[1]).resize(width)
