"""Every proof with its bounds, and every mutant with the proof that must refute it.

docs/proofs.md states the same bounds in words.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from proofs.claims import clamp, copying, gate, injection, routes
from proofs.mutants import Mutant

# It takes the folder of installed programs, and says how much it has looked at.
Proof = Callable[[Path], str]


def _origin(waiting: int, busy: int) -> Proof:
    return partial(injection.prove, waiting=waiting, busy=busy, is_any_request=True, in_every_order=False)


def _turns(waiting: int, busy: int) -> Proof:
    return partial(injection.prove, waiting=waiting, busy=busy, is_any_request=False, in_every_order=True)


def _routes(version: int, first_line: int) -> Proof:
    return partial(routes.prove, version=version, first_line=first_line)


def _gate(arch: str, requests: int, descriptors: int, replies: int, has_events: bool = False) -> Proof:
    bounds = gate.Bounds(2, requests, descriptors, replies)
    return partial(gate.prove, board=f"qemu_virt_{arch}", bounds=bounds, has_events=has_events)


def _copying(arch: str, *sizes: range) -> Proof:
    return partial(copying.prove, arch=arch, sizes=list(sizes))


def _clamp(kernel: str, entries: int) -> Proof:
    return partial(clamp.prove, kernel=f"kernel-{kernel}.elf", asked=entries, granted=entries)


ARM, RISCV = "aarch64", "riscv64"

QUICK: dict[str, Proof] = {
    "injection/quick": _turns(waiting=2, busy=2),
    "routes/quick": _routes(version=3, first_line=32),
    "gate/quick": _gate(ARM, requests=1, descriptors=1, replies=1),
    "copying/quick": _copying(ARM, range(4), range(64, 66)),
    "clamp/quick": _clamp("plic", entries=2),
}

# The longest come first.
FULL: dict[str, Proof] = {
    **{f"injection/turns/{4 - busy}-free": _turns(waiting=3, busy=busy) for busy in (0, 2)},
    "injection/origin": _origin(waiting=2, busy=2),
    **{f"routes/gicv{version}": _routes(version, first_line=0) for version in (2, 3)},
    **{f"gate/{arch}/chain": _gate(arch, requests=1, descriptors=2, replies=2) for arch in (ARM, RISCV)},
    **{
        f"gate/{arch}/pair": _gate(arch, 2, descriptors=1, replies=1, has_events=True)
        for arch in (ARM, RISCV)
    },
    **{f"clamp/{kernel}": _clamp(kernel, entries=4) for kernel in ("plic", "aplic")},
    "copying/aarch64": _copying(ARM, range(131)),
    "copying/riscv64": _copying(RISCV, range(25), range(263, 264)),
}

BROKER, RECORD = "aarch64/irq-broker.elf", "irq-broker/src/record.rs"
GATE, CLAMP = "aarch64/gate.elf", "shared-protocols/src/firmware.rs"
V2, V3 = "aarch64/kernel-gicv2.elf", "aarch64/kernel-gicv3.elf"
PLIC = "riscv64/kernel-plic.elf"

MUTANTS: dict[str, tuple[Proof, Mutant]] = {
    "injection/no-origin": (
        _origin(waiting=1, busy=3),
        Mutant(BROKER, RECORD, "once.ok_or(Refusal::NeverRaised)?", "once.unwrap_or(0)", "origin"),
    ),
    "injection/no-priority": (
        QUICK["injection/quick"],
        Mutant(BROKER, RECORD, "if first_left.priority < last.priority", "if false", "priority"),
    ),
    "injection/no-order": (
        QUICK["injection/quick"],
        Mutant(BROKER, RECORD, "first_left.moment < last.moment", "false", "order"),
    ),
    "injection/no-room": (
        _turns(waiting=2, busy=3),
        Mutant(BROKER, RECORD, "count > room {", "count > room + 1 {", "room"),
    ),
    "routes/any-line": (
        QUICK["routes/quick"],
        Mutant(
            V3, "kernel/src/arm/vcpu/routes.rs", "line.index() as u16,", "given.intid(),", "it lists another"
        ),
    ),
    "routes/any-owner": (
        QUICK["routes/quick"],
        Mutant(
            V3,
            "kernel/src/arm/objects/vcpu.rs",
            "&& is_shown(line)",
            "&& (is_shown(line) || line.index() == 39)",
            "it lists an interrupt that is not",
        ),
    ),
    "routes/any-register": (
        _routes(version=2, first_line=32),
        Mutant(
            V2, "kernel/src/arm/vectors/route_v2.rs", "ands x5, x5, x4", "ands x5, x5, x5", "it overwrites"
        ),
    ),
    "gate/past-the-buffer": (
        _gate(ARM, requests=1, descriptors=2, replies=1),
        Mutant(
            GATE, "pds/gate/src/chains.rs", ".min(length - done)", ".max(length - done)", "it copies outside"
        ),
    ),
    "gate/past-the-slot": (
        QUICK["gate/quick"],
        Mutant(
            GATE,
            "shared-protocols/src/virtio.rs",
            "slots.part(offset, self.size.into())",
            "slots.part(offset, u64::from(self.size) + 1)",
            "it copies outside",
        ),
    ),
    "copying/one-more": (
        QUICK["copying/quick"],
        Mutant(GATE, "pds/runtime/src/arm.rs", "in bulk..size", "in bulk..size + 1", "it reads outside"),
    ),
    "clamp/no-end": (
        QUICK["clamp/quick"],
        Mutant(PLIC, CLAMP, "last <= high &&", "first <= high &&", "entry"),
    ),
    "clamp/no-grain": (
        QUICK["clamp/quick"],
        Mutant(PLIC, CLAMP, "words < grain / 4", "words < grain / 8", "entry"),
    ),
}
