"""A Loader's state from an earlier release resumes with the batches that would have come."""

import json
from pathlib import Path

import pytest
from loader_sources import CASES

from tfplasma import Loader

RECORDED = json.loads((Path(__file__).parent / "stored/loader_states_1.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_a_state_of_version_1_finishes_its_epoch(case, workers):
    (make, options), state, rest = CASES[case], RECORDED[case]["state"], RECORDED[case]["rest"]
    if case == "sharded":  # The other shard has one more step, so this one now splits its last.
        rest = [*rest[:-1], rest[-1][:1], rest[-1][1:]]
    with Loader(make(), workers=workers, **options) as loader:
        loader.load_state_dict(state)
        assert next(iter(loader)).tolist() == rest[0]
        saved_again = loader.state_dict()
    with Loader(make(), workers=workers, **options) as loader:
        loader.load_state_dict(saved_again)
        assert [batch.tolist() for batch in loader] == rest[1:]
        assert (loader.state_dict()["epoch"], loader.state_dict()["version"]) == (3, 2)
        whole = -2 if case == "sharded" else -1
        assert {len(batch) for batch in list(loader)[:whole]} == {options["batch_size"]}
