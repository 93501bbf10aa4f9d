import pytest

from proofs.snapshot import ROOT
from proofs.table import FULL, MUTANTS


@pytest.mark.parametrize("name", MUTANTS)
def test_a_mutant_changes_one_place_of_todays_source(name):
    _, mutant = MUTANTS[name]
    assert (ROOT / mutant.source).read_text().count(mutant.right) == 1


def test_each_claim_has_a_mutant():
    assert {name.split("/")[0] for name in FULL} == {name.split("/")[0] for name in MUTANTS}
