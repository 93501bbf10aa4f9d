"""An ELF file, and its instructions as P-code."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from pypcode import Context

from proofs.engine.words import Word, fixed

LONGEST_INSTRUCTION = 4


@dataclass(frozen=True)
class Architecture:
    language: str
    arguments: tuple[str, ...]
    return_address: str
    system_call: bytes
    # By the lifter's name: GDB's, for each general register.
    registers: dict[str, str]


_RISCV_NAMES = ["ra", "sp", "gp", "tp"] + [
    f"{kind}{at}" for kind, count in (("t", 7), ("s", 12), ("a", 8)) for at in range(count)
]
ARCHITECTURES = {
    "EM_AARCH64": Architecture(
        language="AARCH64:LE:64:v8A",
        arguments=tuple(f"x{at}" for at in range(8)),
        return_address="x30",
        system_call=bytes.fromhex("010000d4"),
        registers={name: name for name in ["sp", *(f"x{at}" for at in range(31))]},
    ),
    "EM_RISCV": Architecture(
        language="RISCV:LE:64:RV64GC",
        arguments=tuple(f"a{at}" for at in range(8)),
        return_address="ra",
        system_call=bytes.fromhex("73000000"),
        registers={name: name for name in _RISCV_NAMES} | {"s0": "fp"},
    ),
}


@dataclass(frozen=True, slots=True)
class Place:
    """Some bits of a register, or of one of the lifter's temporaries."""

    name: str
    low: int
    width: int
    whole_width: int
    is_temporary: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    """A branch has a `target` address, or else a `skip` within its instruction."""

    code: str
    inputs: tuple[Place | Word, ...]
    output: Place | None
    target: int | None = None
    skip: int = 0
    # For CALLOTHER: the lifter's name for what it cannot express.
    special: str = ""


@dataclass(frozen=True, slots=True)
class Instruction:
    length: int
    operations: tuple[Operation, ...]


@cache
def _lifter(language: str) -> Any:
    return Context(language)


class Program:
    def __init__(self, path: Path):
        with path.open("rb") as file:
            elf = ELFFile(file)
            self.arch = ARCHITECTURES[elf["e_machine"]]
            text = elf.get_section_by_name(".text")
            self.start: int = text["sh_addr"]
            self.code: bytes = text.data()
            table = elf.get_section_by_name(".symtab").iter_symbols()
            self._symbols = [(it.name, it["st_value"]) for it in table]
        self._lifter = _lifter(self.arch.language)
        registers = self._lifter.registers.items()
        self._registers = sorted(((it.size, it.offset, name) for name, it in registers if it.size <= 8))[::-1]
        self._places: dict[tuple[int, int], Place] = {}
        self._instructions: dict[int, Instruction] = {}

    def symbol(self, name: str) -> int:
        """The address of the one symbol that has this name, or whose Rust path ends in it."""
        mangled = re.compile(rf"_ZN.*\D{len(name)}{name}17h[0-9a-f]{{16}}E")
        found: set[int] = {at for it, at in self._symbols if it == name or mangled.fullmatch(it)}
        if len(found) != 1:
            raise LookupError(f"the program has {len(found)} symbols called `{name}`")
        return found.pop()

    def system_calls(self) -> list[int]:
        return [self.start + it.start() for it in re.finditer(re.escape(self.arch.system_call), self.code)]

    def instruction(self, address: int) -> Instruction:
        if address not in self._instructions:
            offset = address - self.start
            if not 0 <= offset < len(self.code):
                raise LookupError(f"{address:#x} is not in the program's code")
            code = self.code[offset : offset + LONGEST_INSTRUCTION]
            mark, *operations = self._lifter.translate(code, address, max_instructions=1).ops
            lifted = tuple(map(self._operation, operations))
            self._instructions[address] = Instruction(mark.inputs[0].size, lifted)
        return self._instructions[address]

    def _operation(self, lifted: Any) -> Operation:
        code, inputs = lifted.opcode.name, list(lifted.inputs)
        output = None if lifted.output is None else self._place(lifted.output)
        target, skip, special = None, 0, ""
        if code in ("BRANCH", "CBRANCH", "CALL"):
            where = inputs.pop(0)
            if where.space.name == "const":
                skip = (where.offset + 2**31) % 2**32 - 2**31
            else:
                target = where.offset
        elif code == "CALLOTHER":
            special = inputs.pop(0).getUserDefinedOpName()
        elif code in ("LOAD", "STORE"):
            inputs.pop(0)
        operands = (
            fixed(it.offset, 8 * it.size) if it.space.name == "const" else self._place(it) for it in inputs
        )
        return Operation(code, tuple(operands), output, target, skip, special)

    def _place(self, node: Any) -> Place:
        offset, size = node.offset, node.size
        if node.space.name == "unique":
            return Place(f"{offset:x}", 0, 8 * size, 8 * size, is_temporary=True)
        if node.space.name != "register":
            raise NotImplementedError(f"an operand in the lifter's space `{node.space.name}`")
        if (offset, size) not in self._places:
            whole, start, name = next(
                (whole, start, name)
                for whole, start, name in self._registers
                if start <= offset and offset + size <= start + whole
            )
            self._places[offset, size] = Place(name, 8 * (offset - start), 8 * size, 8 * whole)
        return self._places[offset, size]
