"""What the operator caches for TrainJobs."""

from typing import Any

from training_operator.backends.batch_jobs.sources import (
    CLAIM_SOURCE,
    SERVICE_SOURCE,
)
from training_operator.backends.workload import SCHEDULERS
from training_operator.kube.objects import Projection
from training_operator.kube.resources import (
    CONFIG_MAPS,
    SECRETS,
)
from training_operator.model.children import OPERATOR_NAME, ChildObject, child_source
from training_operator.model.snapshot import StoredJob
from training_operator.runtime.informer import Source
from training_operator.trainjob.api.common import RUNTIME_KINDS


class _Data(Projection, frozen=True):
    runtime: str = ""


class ConfigMap(ChildObject, frozen=True):
    """A ConfigMap in the cache, which keeps only the key that holds a runtime's snapshot."""

    data: _Data = _Data()


CONTROLLER_NAME = "trainjob-controller"
CONFIG_MAP_SOURCE = Source(
    CONFIG_MAPS, ConfigMap, label_selector=f"{OPERATOR_NAME}={CONTROLLER_NAME}"
)
SECRET_SOURCE = child_source(SECRETS)

# A runtime is decoded by the job that uses it, so a malformed one troubles no other.
RUNTIME_SOURCES = {
    kind: Source(resource, StoredJob, optional=True) for kind, resource in RUNTIME_KINDS.items()
}


SUPPORT_SOURCES: tuple[Source[Any], ...] = (
    CONFIG_MAP_SOURCE,
    SECRET_SOURCE,
    SERVICE_SOURCE,
    CLAIM_SOURCE,
    *(scheduler.source for scheduler in SCHEDULERS),
)
"""What a job's pods need."""
