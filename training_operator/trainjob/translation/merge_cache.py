"""Remembers the merges of jobs with their runtimes, since each sync of a job needs the same one.

A merge is found by a hash of its inputs, so it cannot be stale. It is kept as JSON, which is small,
and gives each sync a copy of its own to edit.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from training_operator.backends.jobset_spec import JobSetSpec
from training_operator.kube.templates import Env
from training_operator.model.fewer_pods import Peers
from training_operator.trainjob.admission.job_validation import checked_jobset
from training_operator.trainjob.api.common import Metadata
from training_operator.trainjob.api.job import TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.merge.builder import JobSetBuilder

MAX_BYTES = 2 * 2**20
"""Holds about 1,000 usual jobs. Only those that are changing need a place."""

_Parts = tuple[Metadata, JobSetSpec, dict[str, dict[str, str]], str, set[str]]
"""The fields of a JobSetBuilder that follow its job and its runtime."""
_decode = msgspec.json.Decoder(_Parts).decode


class _Merge(NamedTuple):
    parts: bytes
    env_with_fewer_pods: Callable[[Peers], Env | None]


class MergeCache:
    """Drops the merges that were used least recently. Large jobs call it from a thread."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._merges: OrderedDict[bytes, _Merge] = OrderedDict()
        self._free = max_bytes
        self._lock = threading.Lock()

    def merged(self, job: TrainJob, runtime: RuntimeSpec) -> JobSetBuilder:
        """What `checked_jobset` returns or raises."""
        # Each status write changes the resourceVersion, so the merge is not shown it.
        seen = replace(job, metadata=replace(job.metadata, resource_version=""))
        key = hashlib.sha256(msgspec.json.encode((seen, runtime))).digest()
        with self._lock:
            if merge := self._merges.get(key):
                self._merges.move_to_end(key)
        if merge is None:
            made = checked_jobset(seen, runtime)
            parts = made.metadata, made.spec, made.config_maps, made.ssh_secret, made.replaced_env
            merge = _Merge(msgspec.json.encode(parts), made.env_with_fewer_pods)
            self._keep(key, merge)
        return JobSetBuilder(job, runtime, *_decode(merge.parts), merge.env_with_fewer_pods)

    def _keep(self, key: bytes, merge: _Merge) -> None:
        with self._lock:
            if self._merges.setdefault(key, merge) is merge:
                self._free -= len(merge.parts)
            while self._free < 0:
                self._free += len(self._merges.popitem(last=False)[1].parts)
