"""A plugin's members are checked as it loads: those that override, and those that only seem to."""

import pytest

from tests.support.world import World, plain
from tests.unit.frameworks.api.test_plugin_mistakes import JOB, plugin
from tests.unit.plugins.test_loading import SWEEP
from training_operator import PluginError
from training_operator.plugins.loading import check_plugins, load_plugins

HEAD = "from typing import Annotated\nfrom training_operator import *\n"


@pytest.mark.parametrize("name", ["statuses", "stats", "reserve", "is_elastic", "agent_roles"])
@pytest.mark.parametrize("value", [lambda self: 1 / 0, lambda self, job: 1 / 0, "text"])
def test_a_member_of_the_plugins_own_changes_nothing(name, value):
    def env(self, job, replica):
        return {"A": "b"}

    old = plugin(env=env, **{name: value})
    check_plugins([type(old)])
    world, usual = (World(plain(JOB), each).start() for each in (old, plugin(env=env)))
    assert (world.status, world.objects) == (usual.status, usual.objects)


def load(tmp_path, text):
    (file := tmp_path / "kind.py").write_text(HEAD + text)
    return load_plugins([str(file)])


def with_status(field):
    hook = "    def status(self, job, progress) -> Status: ...\n"
    return f"class Status(Model):\n    {field}\n{SWEEP}{hook}"


def with_roles(roles):
    return SWEEP.replace('Role("Worker")', roles)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SWEEP + "    def stats(self, job, progress): ...\n", "did you mean `status`"),
        (SWEEP + "    def reserves(self, job): ...\n", "wrong parameters"),
        (SWEEP + "    def status(self): ...\n", "not meant as an override, call it `_status`"),
        (SWEEP + "    status = 'beta'\n", "not meant as an override, call it `_status`"),
        (SWEEP + "    def __init__(self): self.reserves = 2\n", "call it `self._reserves`"),
        (SWEEP + "    def status(self, job, progress): ...\n", "must name a Model"),
        (with_status("free_restarts: int"), "every job's status has freeRestarts already"),
        (with_status("size: complex"), "a CRD cannot express complex"),
        (with_status("all: Annotated[list[str], Column('All')]"), "Status.all: a column shows"),
        (with_roles("Role('A', any_name=True), Role('B', any_name=True)"), "the only such role"),
        (with_roles("Role('A', ports=Port('a', 1))"), "must be a list of Port"),
        (with_roles("Role('A', ports=[Port('A', 1)])"), "need names of at most 15"),
        (with_roles("Role('A', ports=[Port('a', 0)])"), "need numbers from 1"),
        (with_roles("Role('A', ports=[Port('a', 1), Port('b', 1)])"), "must differ"),
        (with_roles("Role('A', restart_group=True)"), "must be a name"),
        ("class Mine(PyTorch): ...\n", "taken by the built-in PyTorchJob"),
        ("class Ring(MLPolicy): ...\n", "`name` must be a name such as"),
        ("class Ring(MLPolicy[dict]):\n    name = 'ring'\n", "must be a subclass of Model"),
        ("class Ring(MLPolicy):\n    name = 'a'\n    def env(self): ...\n", "def env(self, nodes)"),
    ],
)
def test_a_mistake_is_reported_as_the_plugin_loads(tmp_path, text, expected):
    with pytest.raises(PluginError) as caught:
        load(tmp_path, text)
    assert expected in str(caught.value)
