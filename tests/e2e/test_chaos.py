"""A short chaos run. `make chaos` is the long one."""

import pytest

from tests.chaos.run import Size, faults, run


@pytest.mark.ci
def test_no_invariant_breaks_under_kills_leader_changes_and_faults(tmp_path):
    size = Size(jobs=28, kills=4, leader_changes=2, outages=1, rounds=1, at_once=14)
    figures = run(tmp_path, seed=1, size=size)
    assert (figures["jobs"], figures["SIGKILLs of the leader"]) == (size.jobs, size.kills)
    assert figures["compactions"] == 1
    assert figures["pod creates that a tenant's webhook held"] > 0
    assert faults(figures) >= size.jobs
