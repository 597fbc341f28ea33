"""What a release has exported must stay."""

import inspect
import subprocess
import sys

import pytest

import training_operator
import training_operator.testing

RELEASED = {
    training_operator: """
        AlreadyExists ApiError Change Child Client Conflict Controller ElectionConfig Env Event
        Failure FieldError Framework FullMeta Informer Job JobSpec Key KubeError Manager Model
        NotFound Object Operator PluginError Port Progress Projection Replica Resource Role Settings
        Source TerminalError WebhookSettings configure_logging load_config
    """,
    training_operator.testing: "Conformance ControlPlane Kubelet eventually",
}


@pytest.mark.parametrize("module", RELEASED, ids=lambda module: module.__name__)
def test_exactly_the_released_names_are_exported_and_each_has_a_docstring(module):
    assert sorted(module.__all__) == sorted(RELEASED[module].split())
    exported = [getattr(module, name) for name in module.__all__]
    defined = [each for each in exported if inspect.isclass(each) or inspect.isfunction(each)]
    # A dataclass that has no docstring gets its signature as one.
    bare = [d.__name__ for d in defined if not d.__doc__ or d.__doc__.startswith(f"{d.__name__}(")]
    assert bare == []


def test_importing_the_package_loads_nothing_else():
    program = "import sys, training_operator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = ("training_operator.", "aiohttp", "asyncio", "msgspec", "prometheus_client", "yaml")
    assert [name for name in loaded if name.startswith(heavy)] == []
