"""Programs with one fault each. A proof that passes one of them shows less than it says."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from proofs.snapshot import ROOT

INSTALLED = ROOT / "target/lib/septum"
WORK = ROOT / "target/proofs"
TARGETS = {"aarch64": "aarch64-unknown-none-softfloat", "riscv64": "riscv64imac-unknown-none-elf"}
# By installed file: its binary, and the features that `xtask/src/artefacts.rs` gives it.
BUILDS = {
    "irq-broker.elf": ("irq-broker", "bare-metal"),
    "gate.elf": ("gate", "bare-metal"),
    "kernel-gicv2.elf": ("kernel", "bare-metal,lean"),
    "kernel-gicv3.elf": ("kernel", "bare-metal,lean,gicv3"),
    "kernel-plic.elf": ("kernel", "bare-metal,lean"),
}


@dataclass(frozen=True)
class Mutant:
    # The installed file that it replaces.
    program: str
    source: str
    right: str
    wrong: str
    # The start of the refutation.
    symptom: str

    def build(self, name: str) -> Path:
        """Gives a folder that is like the installed one, but for this."""
        checkout, home = WORK / "source", WORK / "mutants" / name
        # Each file gets a new date, so Cargo keeps nothing of the last mutant.
        shutil.rmtree(checkout, ignore_errors=True)
        shutil.copytree(
            ROOT, checkout, ignore=shutil.ignore_patterns("target", ".git"), copy_function=shutil.copy
        )
        source = checkout / self.source
        source.write_text(source.read_text().replace(self.right, self.wrong))
        arch, file = self.program.split("/")
        binary, features = BUILDS[file]
        subprocess.run(
            ["scripts/cargo-board", "build", f"--package=septum-{binary}", f"--features={features}"],
            cwd=checkout,
            env=os.environ | {"BOARD_TARGET": TARGETS[arch], "CARGO_TARGET_DIR": str(WORK / "cargo")},
            capture_output=True,
            check=True,
        )
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(INSTALLED, home, copy_function=os.symlink)
        (home / self.program).unlink()
        shutil.copy(WORK / "cargo" / TARGETS[arch] / "board" / binary, home / self.program)
        return home
