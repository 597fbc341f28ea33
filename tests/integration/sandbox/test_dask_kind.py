"""The Dask example is a whole job kind."""

import ast

from tests.support.memory_trial import MostlyInMemory
from tests.support.running import ROOT
from training_operator.plugins.loading import load_plugins

DASK = ROOT / "examples/dask"


def test_the_dask_kind_is_short_and_uses_only_the_public_names():
    source = (DASK / "dask_job.py").read_text()
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [node.module for node in imports] == ["training_operator"]
    assert len(source.splitlines()) <= 50


class TestDask(MostlyInMemory):
    plugin = load_plugins([str(DASK / "dask_job.py")])[-1]
    sample = DASK / "job.yaml"
