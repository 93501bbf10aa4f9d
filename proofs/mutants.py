"""Programs with one fault each. A proof that passes one of them shows less than it says."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from proofs.snapshot import ROOT

INSTALLED = ROOT / "target/lib/septum"
WORK = ROOT / "target/proofs"


@cache
def _scratch_checkout() -> Path:
    checkout = WORK / "source"
    shutil.rmtree(checkout, ignore_errors=True)
    # Each file gets a new date, so Cargo keeps nothing of an earlier run's last mutant.
    shutil.copytree(
        ROOT, checkout, ignore=shutil.ignore_patterns("target", ".git"), copy_function=shutil.copy
    )
    return checkout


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
        checkout, home = _scratch_checkout(), WORK / "mutants" / name
        source, built = checkout / self.source, INSTALLED.relative_to(ROOT) / self.program
        sound = source.read_text()
        source.write_text(sound.replace(self.right, self.wrong))
        build = subprocess.run(
            ["cargo", "xtask", "install", built],
            cwd=checkout,
            env=os.environ | {"CARGO_TARGET_DIR": str(WORK / "cargo")},
            capture_output=True,
            check=False,
            text=True,
        )
        if build.returncode != 0:
            sys.exit(f"cannot build {name}:\n{build.stderr}")
        source.write_text(sound)
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(INSTALLED, home, copy_function=os.symlink)
        (home / self.program).unlink()
        shutil.copy(checkout / built, home / self.program)
        return home
