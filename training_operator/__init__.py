"""A Kubernetes operator for distributed ML training, and the controller library under it.

The names here and in `training_operator.testing` are the public surface: they keep working in
later releases. Every other module is private. A name's module is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_MODULES = {
    # Defining a kind of job.
    "controller.children": ("Child",),
    "frameworks.api.definition": ("PluginError",),
    "frameworks.api.framework": ("Framework",),
    "frameworks.api.hooks": ("hook",),
    "frameworks.api.job": ("Job", "Port", "Role", "WithStatus"),
    "frameworks.api.own_status": ("Column",),
    "frameworks.api.spec": ("JobSpec",),
    "frameworks.jax": ("JAX",),
    "frameworks.pytorch": ("PyTorch", "PyTorchSpec"),
    "kube.templates": ("Env",),
    "lifecycle.model": ("Progress", "Replica"),
    "lifecycle.status": ("Failure",),
    "schema.model": ("FieldError", "Model"),
    # Defining an ML policy for TrainJob.
    "trainjob.policies.plugin": ("MLPolicy", "TrainNodes"),
    # Embedding the operator.
    "operator": ("Operator", "Settings"),
    "webhooks.settings": ("WebhookSettings",),
    # Writing a controller.
    "runtime.controller": ("Controller", "TerminalError"),
    "runtime.election": ("ElectionConfig",),
    "runtime.events": ("Event",),
    "runtime.informer": ("Change", "Informer", "Source"),
    "runtime.logs": ("configure_logging",),
    "runtime.manager": ("Manager",),
    # Talking to the API server.
    "kube.client": ("Client",),
    "kube.config": ("load_config",),
    "kube.errors": ("AlreadyExists", "ApiError", "Conflict", "KubeError", "NotFound"),
    "kube.objects": ("FullMeta", "Key", "Object", "Projection"),
    "kube.resources": ("Resource",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "JAX",
    "AlreadyExists",
    "ApiError",
    "Change",
    "Child",
    "Client",
    "Column",
    "Conflict",
    "Controller",
    "ElectionConfig",
    "Env",
    "Event",
    "Failure",
    "FieldError",
    "Framework",
    "FullMeta",
    "Informer",
    "Job",
    "JobSpec",
    "Key",
    "KubeError",
    "MLPolicy",
    "Manager",
    "Model",
    "NotFound",
    "Object",
    "Operator",
    "PluginError",
    "Port",
    "Progress",
    "Projection",
    "PyTorch",
    "PyTorchSpec",
    "Replica",
    "Resource",
    "Role",
    "Settings",
    "Source",
    "TerminalError",
    "TrainNodes",
    "WebhookSettings",
    "WithStatus",
    "configure_logging",
    "hook",
    "load_config",
]

if TYPE_CHECKING:
    from training_operator.controller.children import Child
    from training_operator.frameworks.api.definition import PluginError
    from training_operator.frameworks.api.framework import Framework
    from training_operator.frameworks.api.hooks import hook
    from training_operator.frameworks.api.job import Job, Port, Role, WithStatus
    from training_operator.frameworks.api.own_status import Column
    from training_operator.frameworks.api.spec import JobSpec
    from training_operator.frameworks.jax import JAX
    from training_operator.frameworks.pytorch import PyTorch, PyTorchSpec
    from training_operator.kube.client import Client
    from training_operator.kube.config import load_config
    from training_operator.kube.errors import AlreadyExists, ApiError, Conflict, KubeError, NotFound
    from training_operator.kube.objects import FullMeta, Key, Object, Projection
    from training_operator.kube.resources import Resource
    from training_operator.kube.templates import Env
    from training_operator.lifecycle.model import Progress, Replica
    from training_operator.lifecycle.status import Failure
    from training_operator.operator import Operator, Settings
    from training_operator.runtime.controller import Controller, TerminalError
    from training_operator.runtime.election import ElectionConfig
    from training_operator.runtime.events import Event
    from training_operator.runtime.informer import Change, Informer, Source
    from training_operator.runtime.logs import configure_logging
    from training_operator.runtime.manager import Manager
    from training_operator.schema.model import FieldError, Model
    from training_operator.trainjob.policies.plugin import MLPolicy, TrainNodes
    from training_operator.webhooks.settings import WebhookSettings
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
