"""Runs the proofs, and then has them refute the mutants."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from proofs.engine.state import Refuted
from proofs.mutants import INSTALLED
from proofs.table import FULL, MUTANTS, QUICK


def _check(name: str, home: Path) -> tuple[bool, str]:
    proof, mutant = MUTANTS.get(name) or ((QUICK | FULL)[name], None)
    start = time.monotonic()
    try:
        is_right, outcome = mutant is None, f"proved: {proof(home)}"
    except Refuted as refutation:
        is_right = mutant is not None and str(refutation).startswith(mutant.symptom)
        outcome = f"refuted: {refutation}"
    return (
        is_right,
        f"{'ok  ' if is_right else 'FAIL'} {name:28} {time.monotonic() - start:4.0f} s  {outcome}",
    )


def _check_all(homes: dict[str, Path]) -> bool:
    # Each gets a process of its own, since the caches only grow.
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        are_right = True
        for job in as_completed([pool.submit(_check, *it) for it in homes.items()]):
            is_right, line = job.result()
            print(line, flush=True)
            are_right &= is_right
        return are_right


def main() -> None:
    parser = argparse.ArgumentParser(prog="make prove", description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the names of proofs and mutants")
    only = parser.parse_args().only
    names = [
        it for it in QUICK | FULL | MUTANTS if any(part in it for part in only) or not (only or it in QUICK)
    ]
    if not names:
        parser.error(f"no proof or mutant has that in its name; they are {', '.join(QUICK | FULL | MUTANTS)}")
    homes = {it: MUTANTS[it][1].build(it) if it in MUTANTS else INSTALLED for it in names}
    sys.exit(0 if _check_all(homes) else 1)
