"""The package exports the names that the manual shows, and no others."""

import inspect
import pydoc
import re
import subprocess
import sys

import pytest

import training_operator
import training_operator.testing
from tests.support.running import ROOT

# A name that is added here is a promise for every later release.
EXPORTED = {
    training_operator: """
        AlreadyExists ApiError BucketRateLimiter Change Child Client Column Config ConfigError
        Conflict Controller ElectionConfig Env Event EventRecorder Expectations
        ExponentialRateLimiter Failure FieldError Forbidden Framework FullMeta Group Informer
        Informers InitContainer Invalid JAX Job JobSpec Json Key KubeError KubernetesModel MLPolicy
        Manager Manifest MaxOfRateLimiter Meta Metrics Model NotFound Object Operator OwnerReference
        Peers PluginError Port Predicate Progress Projection PyTorch PyTorchSpec RateLimiter Replica
        Resource Role SchemaError Settings Source
        JobClient JobError JobFailed JobHandle JobNotFound JobRefused JobSummary JobTimeout
        PathNotFound TransferError
        Defaulter ExecError ExecProcess Review ServingSettings Validator Webhook WebhookServer
        webhook_manifests
        TerminalError TrainNodes Unreachable Version WebhookSettings WithStatus WorkQueue
        annotations_changed build_crd configure_logging controller_reference field_changed finalizer
        generation_changed labels_changed load_config
    """,
    training_operator.testing: """
        Conformance ContainerControlPlane ControlPlane SampleJob eventually report_metrics
        admit serving_webhooks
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


def code_in_the_manual():
    """Each word of its code blocks and spans. The pages for contributors promise nothing."""
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    texts = [p.read_text() for p in pages if p.stem not in ("architecture", "contributing", "api")]
    return [code for text in texts for code in re.findall(r"```.*?```|`[^`]*`", text, re.DOTALL)]


def test_the_manual_shows_every_exported_name():
    shown = set(re.findall(r"\w+", " ".join(code_in_the_manual())))
    assert set(" ".join(EXPORTED.values()).split()) - shown == set()


def test_the_manual_and_the_examples_use_only_exported_names():
    examples = [path.read_text() for path in (ROOT / "examples").rglob("*.py")]
    code = "\n".join([*code_in_the_manual(), *examples])
    imports = re.findall(r"from (training_operator\S*) import (\([^)]*|.*)", code)
    used = {(module, name) for module, names in imports for name in re.findall(r"\w+", names)}
    used |= {("training_operator", name) for name in re.findall(r"\bop\.(\w+)", code)}
    listed = {(module.__name__, name) for module in EXPORTED for name in EXPORTED[module].split()}
    assert len(used) > 40
    assert used - listed == set()


def test_importing_the_package_loads_nothing_else():
    program = "import sys, training_operator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = ("training_operator.", "aiohttp", "asyncio", "msgspec", "prometheus_client", "yaml")
    assert [name for name in loaded if name.startswith(heavy)] == []
