"""A plugin may use any name that release 0.1.0 left free, and a marked hook is checked."""

import json

import pytest

from tests.support.world import World, plain
from tests.surface.record import FIXTURES
from tests.unit.frameworks.api.test_plugin_mistakes import JOB, plugin
from tests.unit.plugins.test_loading import SWEEP
from training_operator import Framework, PluginError
from training_operator.plugins import check_plugins, load_plugins

HEAD = "from typing import Annotated\nfrom training_operator import *\n"
MEMBERS = {*vars(Framework), *Framework.__annotations__}


def test_framework_takes_no_name_that_the_first_release_left_free():
    recorded = json.loads((FIXTURES / "release-0.1.0.json").read_text())["library"]
    new = {name for name in MEMBERS if f"training_operator.Framework.{name}" not in recorded}
    assert [name for name in new if not name.startswith(("__", "_hook_", "_builtin_"))] == []


@pytest.mark.parametrize(
    "name", ["status", "statuses", "reserves", "reserve", "hook_status", "_waiters", "_is_elastic"]
)
@pytest.mark.parametrize("value", [lambda self: 1 / 0, lambda self, job, progress: 1 / 0, "text"])
def test_a_member_with_the_name_of_a_later_hook_changes_nothing(name, value):
    def env(self, job, replica):
        return {"A": "b"}

    old = plugin(env=env, **{name: value})
    check_plugins([type(old)])
    world, usual = (World(plain(JOB), each).start() for each in (old, plugin(env=env)))
    assert (world.status, world.objects) == (usual.status, usual.objects)


def load(tmp_path, text):
    (file := tmp_path / "kind.py").write_text(HEAD + text)
    return load_plugins([str(file)])


def test_a_method_that_looks_like_a_hook_and_has_no_mark_draws_a_warning(tmp_path, caplog):
    load(tmp_path, SWEEP + "    def status(self): ...\n")
    assert caplog.messages == []
    load(tmp_path, SWEEP + "    def status(self, job, progress): ...\n")
    assert caplog.messages == ["SweepJob.status has no @hook, so the operator does not call it"]


def with_status(field):
    hook = "    @hook\n    def status(self, job, progress) -> Status: ...\n"
    return f"class Status(Model):\n    {field}\n{SWEEP}{hook}"


def with_roles(roles):
    return SWEEP.replace('Role("Worker")', roles)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SWEEP + "    @hook\n    def stats(self, job, progress): ...\n", "`stats` is no hook"),
        (SWEEP + "    @hook\n    def reserves(self, job): ...\n", "has the wrong parameters"),
        (SWEEP + "    @hook\n    def status(self, job, progress): ...\n", "must name a Model"),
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
