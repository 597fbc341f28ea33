"""Keeps a v1 or v1alpha2 job on `kubectl exec` when it passes through v2beta1.

v2beta1 defaults `sshAuthMountPath`, the field that makes a job run over ssh. Kueue knows only that
version, so the API server applies the default to an older job in two cases: after Kueue's webhook
has changed a new job, and when Kueue updates a stored one. Our mutating webhook takes it out again.

A default in v1's own schema could not tell the two apart: v1 is the storage version, so it would
also show up in every ssh job that is read.
"""

from training_operator.frameworks.mpi.over_ssh import OverSSH
from training_operator.frameworks.openmpi import ROOT_SSH_DIRECTORY
from training_operator.kube.objects import Json

_FIELD = "sshAuthMountPath"
_SSH_VERSION = f"{OverSSH.group}/{OverSSH.version}"


def without_ssh_default(new: Json, old: Json | None) -> Json:
    """The job without the field, if that is only v2beta1's default in an older job."""
    if (new.get("spec") or {}).get(_FIELD) != ROOT_SSH_DIRECTORY:
        return new
    # The API server records who wrote which field, and in which version, before any webhook runs.
    older_writes = [
        entry.get("fieldsV1", {}).get("f:spec", {})
        for entry in new["metadata"].get("managedFields") or ()
        if entry.get("apiVersion") != _SSH_VERSION
    ]
    is_older = bool(older_writes) if old is None else _FIELD not in (old.get("spec") or {})
    # A v2beta1 job that is saved as v1 and created again has the field on purpose.
    if not is_older or any(f"f:{_FIELD}" in fields for fields in older_writes):
        return new
    return new | {"spec": {name: v for name, v in new["spec"].items() if name != _FIELD}}
