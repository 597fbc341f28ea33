"""What a release has exported must stay."""

import copy
import inspect
import json
import pydoc
import subprocess
import sys
import typing

import pytest

import training_operator
import training_operator.testing
from tests.surface.compare import breaks
from tests.surface.library import INTERNAL
from tests.surface.record import FIXTURES, describe

RELEASES = sorted(FIXTURES.glob("release-*.json"))
# A name that is added here is a promise for every later release.
EXPORTED = {
    training_operator: """
        AlreadyExists ApiError BucketRateLimiter Change Child Client Column Config ConfigError
        Conflict Controller ElectionConfig Env Event EventRecorder Expectations
        ExponentialRateLimiter Failure FieldError Forbidden Framework FullMeta Group Informer
        Informers InitContainer Invalid JAX Job JobSpec Json Key KubeError KubernetesModel MLPolicy
        Manager Manifest MaxOfRateLimiter Meta Metrics Model NotFound Object Operator OwnerReference
        PluginError Port Predicate Progress Projection PyTorch PyTorchSpec RateLimiter Replica
        ReplicaSpec Resource Role RunPolicy SchedulingPolicy SchemaError Settings Source
        TerminalError TrainNodes Unreachable Version WebhookSettings WithStatus WorkQueue
        annotations_changed build_crd configure_logging controller_reference field_changed finalizer
        generation_changed labels_changed load_config
    """,
    training_operator.testing: """
        Conformance ContainerControlPlane ControlPlane Kubelet SampleJob eventually report_metrics
    """,
}


@pytest.mark.parametrize("module", EXPORTED, ids=lambda module: module.__name__)
def test_exactly_the_listed_names_are_exported_and_each_has_a_docstring(module):
    assert sorted(module.__all__) == sorted(EXPORTED[module].split())
    exported = [getattr(module, name) for name in module.__all__]
    defined = [each for each in exported if inspect.isclass(each) or inspect.isfunction(each)]
    # A dataclass that has no docstring gets its signature as one.
    bare = [d.__name__ for d in defined if not d.__doc__ or d.__doc__.startswith(f"{d.__name__}(")]
    assert bare == []


@pytest.mark.parametrize("module", EXPORTED, ids=lambda module: module.__name__)
def test_help_prints_no_environment_variable(module):
    # pytest sets this variable, so it shows wherever os.environ is a default or an attribute.
    pages = {name: pydoc.render_doc(getattr(module, name)) for name in module.__all__}
    assert [name for name, page in pages.items() if "PYTEST_" in page or "environ(" in page] == []


def annotations_of(exported):
    """Those of a function, or of a class's public fields and methods, each with its place."""
    functions = {exported.__name__: exported} if inspect.isfunction(exported) else {}
    internal = INTERNAL.get(exported.__name__, ())
    for base in getattr(exported, "__mro__", ()):
        if not base.__module__.startswith("training_operator"):
            continue
        # The fields of a spec are its CRD's, and are only read.
        fields = {} if issubclass(base, training_operator.Model) else typing.get_type_hints(base)
        for name, value in (vars(base) | fields).items():
            if name in internal or (name.startswith(("_", "test_")) and name != "__init__"):
                continue
            member = getattr(value, "fget", getattr(value, "__func__", value))
            if name in fields:
                yield f"{exported.__name__}.{name}", value
            elif inspect.isfunction(member):
                functions[f"{exported.__name__}.{name}"] = member
    for place, function in functions.items():
        hints = typing.get_type_hints(function, localns={"T": typing.Any})
        for name, hint in hints.items():
            if name not in internal and not name.startswith("_"):
                yield place, hint


def classes_in(hint):
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    if inspect.isclass(outer := typing.get_origin(hint) or hint):
        yield outer
    for part in parts:
        yield from classes_in(part)


def test_every_type_that_a_public_signature_names_is_exported():
    exported = [getattr(module, name) for module in EXPORTED for name in module.__all__]
    missing = {
        f"{cls.__name__}, in {place}"
        for each in exported
        if inspect.isclass(each) or inspect.isfunction(each)
        for place, hint in annotations_of(each)
        for cls in classes_in(hint)
        if cls.__module__.startswith("training_operator") and cls not in exported
    }
    assert sorted(missing) == []


def test_importing_the_package_loads_nothing_else():
    program = "import sys, training_operator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = ("training_operator.", "aiohttp", "asyncio", "msgspec", "prometheus_client", "yaml")
    assert [name for name in loaded if name.startswith(heavy)] == []


@pytest.fixture(scope="module")
def today():
    return describe()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_all_that_a_release_offered_still_works(today, release):
    assert breaks(json.loads(release.read_text()), today) == []


@pytest.mark.parametrize(
    ("section", "name"),
    [
        ("library", "training_operator.Manager.leading"),
        ("library", "training_operator.Settings.namespaces"),
        ("library", "training_operator.testing.fixtures.kubelet"),
        ("commands", "render"),
        ("commands", "manager --leader-elect"),
        ("routes", "GET /readyz"),
        ("metrics", "training_operator_jobs_created_total"),
        ("crds", "mpijobs.kubeflow.org/v2beta1"),
    ],
)
def test_a_removal_is_noticed_and_an_addition_is_allowed(today, section, name):
    without = copy.deepcopy(today)
    del without[section][name]
    assert breaks(today, without) == [f"{name} is gone"]
    assert breaks(without, today) == []


@pytest.mark.parametrize(
    ("section", "name", "change"),
    [
        ("library", "training_operator.Client.get", {"async": False}),
        ("library", "training_operator.NotFound", {"bases": ["Exception"]}),
        ("library", "training_operator.Framework", {"abstract": ["new"]}),
        ("commands", "status --output", {"choices": ["text"]}),
        ("commands", "status --output", {"default": "json"}),
        ("commands", "status --output", {"required": True}),
        ("commands", "status --new", {"required": True}),
        ("metrics", "training_operator_jobs_created_total", {"labels": ["framework"]}),
    ],
)
def test_a_changed_meaning_is_noticed(today, section, name, change):
    changed = copy.deepcopy(today)
    changed[section].setdefault(name, {}).update(change)
    (problem,) = breaks(today, changed)
    assert problem.startswith(name)


def surface(**sections):
    return {name: {} for name in ("library", "commands", "routes", "metrics", "crds")} | sections


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ("a, b=1, c=2, d=3, *, e=4, **more", None),
        ("a=0, b=1, *, c=..., **rest", None),
        ("a, b=1, **rest", "parameter c is gone"),
        ("a, b=1, *, c=...", "parameter rest is gone"),
        ("a, /, b=1, *, c=..., **rest", "parameter a is gone"),
        ("a, d=0, b=1, *, c=..., **rest", "parameter b has moved"),
        ("a, *, b=1, c=..., **rest", "parameter b has moved"),
        ("a, b=1, *, c, **rest", "parameter c is now required"),
        ("a, b=2, *, c=..., **rest", "the default of b is no longer 1"),
        ("a, b=1, *, c=..., d, **rest", "parameter d is new and required"),
    ],
)
def test_a_signature_must_accept_every_old_call(parameters, problem):
    old = surface(library={"f": {"parameters": "a, b=1, *, c=..., **rest"}})
    new = surface(library={"f": {"parameters": parameters}})
    assert breaks(old, new)[:1] == ([f"f: {problem}"] if problem else [])


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"size": "integer", "mode": "string=A|B|C", "new": "string"}, None),
        ({"size": "integer", "mode": "string"}, None),
        ({"mode": "string=A|B"}, "size is gone"),
        ({"size!": "integer", "mode": "string=A|B"}, "size is now required"),
        ({"size": "string", "mode": "string=A|B"}, "size changed from integer to string"),
        ({"size": "integer", "mode": "string=A"}, "mode changed from string=A|B to string=A"),
    ],
)
def test_a_crd_must_accept_every_old_object(fields, problem):
    def crd(role):
        schemas = {"Job#1": {"roles": "[]roles#0"}, "roles#0": role}
        return surface(crds={"jobs/v1": {"schema": "Job#1"}}, schemas=schemas)

    found = breaks(crd({"size": "integer", "mode": "string=A|B"}), crd(fields))
    assert found == ([f"jobs/v1: .roles[].{problem}"] if problem else [])
