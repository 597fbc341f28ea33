"""Plugins load from files, modules and entry points, and their mistakes are named at load."""

import sys

import pytest

from training_operator.frameworks.api.definition import PluginError, crd_of
from training_operator.plugins.loading import check_plugins, load_plugins

HEAD = """\
from training_operator import Framework, JobSpec, Role


"""
SWEEP = """\
class Sweep(Framework):
    group = "example.org"
    kind = "SweepJob"
    roles = [Role("Worker")]
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="sweep.py"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.fixture
def module(write, tmp_path, monkeypatch):
    write(HEAD + SWEEP, "sweep_package.py")
    monkeypatch.syspath_prepend(tmp_path)
    yield "sweep_package"
    sys.modules.pop("sweep_package", None)


def kinds(*specs):
    return [plugin.kind for plugin in load_plugins(specs)]


def test_a_file_gives_its_kinds_but_not_their_bases_or_variants(write):
    path = write(
        f"""{HEAD}
class Base(Framework):
    group, roles = "example.org", [Role("Worker")]
class First(Base):
    kind = "FirstJob"
class Variant(First):
    container = "main"
class Second(First):
    kind = "SecondJob"
"""
    )
    assert kinds(path) == ["FirstJob", "SecondJob"]
    assert kinds(f"{path}:Second") == ["SecondJob"]
    assert kinds(path, path) == ["FirstJob", "SecondJob"]


def test_a_module_is_named_with_or_without_its_class(module):
    assert kinds(module) == kinds(f"{module}:Sweep") == ["SweepJob"]


def test_an_installed_package_registers_through_an_entry_point(module, write, tmp_path):
    (tmp_path / "sweep-1.dist-info").mkdir()
    write("Name: sweep\nVersion: 1\n", "sweep-1.dist-info/METADATA")
    entry = "[training_operator.plugins]\nsweep = sweep_package:{}\n"
    write(entry.format("Sweep"), "sweep-1.dist-info/entry_points.txt")
    assert kinds() == kinds(f"{module}:Sweep") == ["SweepJob"]
    with pytest.raises(PluginError, match=r"is taken by .*; leave out --plugin"):
        kinds(write(HEAD + SWEEP, "copy.py"))
    write(entry.format("Swep"), "sweep-1.dist-info/entry_points.txt")
    with pytest.raises(PluginError, match=r"\(entry point sweep\): there is no Swep in it"):
        kinds()


def test_a_file_may_have_the_name_of_a_module_that_it_imports(write):
    assert kinds(write(f"from json import dumps\n{HEAD}{SWEEP}", "json.py")) == ["SweepJob"]


def test_a_files_postponed_annotations_and_descriptions_reach_its_crd(write):
    spec = 'class Spec(JobSpec, kw_only=True):\n    role: Name = ""\n    """Who sweeps."""\n'
    body = spec + "Name = str\n" + SWEEP.replace("(Framework)", "(Framework[Spec])")
    (plugin,) = load_plugins([write(f"from __future__ import annotations\n{HEAD}{body}")])
    schema = crd_of(plugin())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    described = schema["properties"]["spec"]["properties"]["role"]
    assert described == {"type": "string", "description": "Who sweeps."}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("def broken(:\n", "sweep.py:4: SyntaxError"),
        ("\0", "null bytes"),
        ("import no_such_library\n", "sweep.py:4: ModuleNotFoundError: No module named 'no_such"),
        ("import json\njson.loads('{')\n", "sweep.py:5: JSONDecodeError"),
        ("raise SystemExit(0)\n", "sweep.py:4: SystemExit"),
        ("", "it defines no subclass of training_operator.Framework"),
        (SWEEP.replace('    kind = "SweepJob"\n', ""), "`kind` must be a name such as"),
        (SWEEP.replace('[Role("Worker")]', '["Worker"]'), "`roles` must be a list of Role"),
        (SWEEP.replace("SweepJob", "PytorchJob"), "taken by the built-in PyTorchJob"),
        (SWEEP + SWEEP.replace("Sweep(", "Again("), "SweepJob is taken by Sweep in "),
        (SWEEP + "    def suceeded(self, job, progress): ...\n", "did you mean `succeeded`"),
        (SWEEP + "    replica_field = 'specs'\n", "did you mean `replicas_field`"),
        (SWEEP + "    def env(self, job): ...\n", "write `def env(self, job, replica)`"),
        (SWEEP + "    async def env(self, job, replica): ...\n", "must not be async"),
        (SWEEP + "    env = {'A': 'b'}\n", "`env` must be a method"),
        (SWEEP + "    def port(self): ...\n", "`port` must be a value"),
        (SWEEP + "    def __init__(self, size): ...\n", "missing 1 required positional argument"),
        (
            "class Spec(JobSpec, kw_only=True):\n    size: complex = 0j\n"
            + SWEEP.replace("(Framework)", "(Framework[Spec])"),
            "Spec.size: a CRD cannot express complex",
        ),
    ],
)
def test_a_mistake_is_reported_on_one_line_that_names_the_plugin(write, body, expected):
    path = write(HEAD + body)
    with pytest.raises(PluginError) as caught:
        load_plugins([path])
    message = str(caught.value)
    assert message.startswith("plugin ") and path in message and "\n" not in message
    assert expected in message


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("absent.py", "No such file or directory"),
        ("/", "Is a directory"),
        ("absent.kinds:Sweep", "there is no module absent; install it"),
        ("json:dumps", "dumps is not a subclass of training_operator.Framework"),
        ("json", "it defines no subclass"),
    ],
)
def test_a_wrong_spec_is_explained(spec, expected):
    with pytest.raises(PluginError, match=f"plugin {spec}: {expected}"):
        load_plugins([spec])


def test_an_instance_is_not_taken_for_a_plugin(write):
    (plugin,) = load_plugins([write(HEAD + SWEEP)])
    check_plugins([plugin])
    with pytest.raises(PluginError, match="not a subclass"):
        check_plugins([plugin()])
