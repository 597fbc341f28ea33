"""A Kubernetes operator for distributed ML training, and the controller library under it.

The names here and in `training_operator.testing` are the public surface: they keep working in
later releases. Every other module is private. A name's module is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_MODULES = {
    # Defining a kind of job.
    "model.children": ("Child",),
    "frameworks.api.definition": ("PluginError",),
    "frameworks.api.framework": ("Framework",),
    "frameworks.api.job": ("Group", "Job", "Port", "Role", "WithStatus"),
    "frameworks.api.spec": ("JobSpec", "ReplicaSpec", "RunPolicy", "SchedulingPolicy"),
    "frameworks.jax": ("JAX",),
    "frameworks.pytorch": ("PyTorch", "PyTorchSpec"),
    "kube.templates": ("Env",),
    "model.job": ("Progress", "Replica"),
    "model.status": ("Failure",),
    "schema.columns": ("Column",),
    "schema.model": ("FieldError", "Model"),
    # Defining an ML policy for TrainJob.
    "trainjob.policies.plugin": ("MLPolicy", "TrainNodes"),
    # Embedding the operator.
    "operator": ("Operator", "Settings"),
    "frameworks.pytorch_init": ("InitContainer",),
    "webhooks.settings": ("WebhookSettings",),
    # Writing a controller.
    "runtime.controller": ("Controller", "TerminalError"),
    "runtime.election": ("ElectionConfig",),
    "runtime.events": ("Event", "EventRecorder"),
    "runtime.expectations": ("Expectations",),
    "runtime.finalizer": ("finalizer",),
    "runtime.informer": ("Change", "Informer", "Informers", "Source"),
    "runtime.logs": ("configure_logging",),
    "runtime.manager": ("Manager",),
    "runtime.serving.metrics": ("Metrics",),
    "runtime.predicates": (
        "Predicate",
        "annotations_changed",
        "field_changed",
        "generation_changed",
        "labels_changed",
    ),
    "runtime.workqueue.queue": ("WorkQueue",),
    "runtime.workqueue.rate_limiters": (
        "BucketRateLimiter",
        "ExponentialRateLimiter",
        "MaxOfRateLimiter",
        "RateLimiter",
    ),
    "schema.crd": ("Version", "build_crd"),
    "schema.openapi": ("SchemaError",),
    # Talking to the API server.
    "kube.client": ("Client",),
    "kube.config": ("Config", "load_config"),
    "kube.errors": (
        "AlreadyExists",
        "ApiError",
        "ConfigError",
        "Conflict",
        "Forbidden",
        "Invalid",
        "KubeError",
        "NotFound",
        "Unreachable",
    ),
    "kube.models": ("KubernetesModel", "Manifest"),
    "kube.objects": (
        "FullMeta",
        "Json",
        "Key",
        "Meta",
        "Object",
        "OwnerReference",
        "Projection",
        "controller_reference",
    ),
    "kube.resources": ("Resource",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "JAX",
    "AlreadyExists",
    "ApiError",
    "BucketRateLimiter",
    "Change",
    "Child",
    "Client",
    "Column",
    "Config",
    "ConfigError",
    "Conflict",
    "Controller",
    "ElectionConfig",
    "Env",
    "Event",
    "EventRecorder",
    "Expectations",
    "ExponentialRateLimiter",
    "Failure",
    "FieldError",
    "Forbidden",
    "Framework",
    "FullMeta",
    "Group",
    "Informer",
    "Informers",
    "InitContainer",
    "Invalid",
    "Job",
    "JobSpec",
    "Json",
    "Key",
    "KubeError",
    "KubernetesModel",
    "MLPolicy",
    "Manager",
    "Manifest",
    "MaxOfRateLimiter",
    "Meta",
    "Metrics",
    "Model",
    "NotFound",
    "Object",
    "Operator",
    "OwnerReference",
    "PluginError",
    "Port",
    "Predicate",
    "Progress",
    "Projection",
    "PyTorch",
    "PyTorchSpec",
    "RateLimiter",
    "Replica",
    "ReplicaSpec",
    "Resource",
    "Role",
    "RunPolicy",
    "SchedulingPolicy",
    "SchemaError",
    "Settings",
    "Source",
    "TerminalError",
    "TrainNodes",
    "Unreachable",
    "Version",
    "WebhookSettings",
    "WithStatus",
    "WorkQueue",
    "annotations_changed",
    "build_crd",
    "configure_logging",
    "controller_reference",
    "field_changed",
    "finalizer",
    "generation_changed",
    "labels_changed",
    "load_config",
]

if TYPE_CHECKING:
    from training_operator.frameworks.api.definition import PluginError
    from training_operator.frameworks.api.framework import Framework
    from training_operator.frameworks.api.job import Group, Job, Port, Role, WithStatus
    from training_operator.frameworks.api.spec import (
        JobSpec,
        ReplicaSpec,
        RunPolicy,
        SchedulingPolicy,
    )
    from training_operator.frameworks.jax import JAX
    from training_operator.frameworks.pytorch import PyTorch, PyTorchSpec
    from training_operator.frameworks.pytorch_init import InitContainer
    from training_operator.kube.client import Client
    from training_operator.kube.config import Config, load_config
    from training_operator.kube.errors import (
        AlreadyExists,
        ApiError,
        ConfigError,
        Conflict,
        Forbidden,
        Invalid,
        KubeError,
        NotFound,
        Unreachable,
    )
    from training_operator.kube.models import KubernetesModel, Manifest
    from training_operator.kube.objects import (
        FullMeta,
        Json,
        Key,
        Meta,
        Object,
        OwnerReference,
        Projection,
        controller_reference,
    )
    from training_operator.kube.resources import Resource
    from training_operator.kube.templates import Env
    from training_operator.model.children import Child
    from training_operator.model.job import Progress, Replica
    from training_operator.model.status import Failure
    from training_operator.operator import Operator, Settings
    from training_operator.runtime.controller import Controller, TerminalError
    from training_operator.runtime.election import ElectionConfig
    from training_operator.runtime.events import Event, EventRecorder
    from training_operator.runtime.expectations import Expectations
    from training_operator.runtime.finalizer import finalizer
    from training_operator.runtime.informer import Change, Informer, Informers, Source
    from training_operator.runtime.logs import configure_logging
    from training_operator.runtime.manager import Manager
    from training_operator.runtime.predicates import (
        Predicate,
        annotations_changed,
        field_changed,
        generation_changed,
        labels_changed,
    )
    from training_operator.runtime.serving.metrics import Metrics
    from training_operator.runtime.workqueue.queue import WorkQueue
    from training_operator.runtime.workqueue.rate_limiters import (
        BucketRateLimiter,
        ExponentialRateLimiter,
        MaxOfRateLimiter,
        RateLimiter,
    )
    from training_operator.schema.columns import Column
    from training_operator.schema.crd import Version, build_crd
    from training_operator.schema.model import FieldError, Model
    from training_operator.schema.openapi import SchemaError
    from training_operator.trainjob.policies.plugin import MLPolicy, TrainNodes
    from training_operator.webhooks.settings import WebhookSettings
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
