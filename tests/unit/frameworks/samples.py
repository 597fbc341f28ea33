"""Small jobs of the built-in kinds."""

from training_operator.frameworks.api.validation import load
from training_operator.model.job import Progress
from training_operator.model.snapshot import StoredJob


def manifest(plugin, roles, *, version="v1", name="j", **spec):
    """`roles` gives each role a number of replicas, or a replica spec to complete."""
    replicas = {}
    for role, given in roles.items():
        container = {"name": plugin.container or "mpi", "image": "train"}
        given = {"replicas": given} if isinstance(given, int) else given
        replicas[role] = {"template": {"spec": {"containers": [container]}}} | given
    return {
        "apiVersion": f"kubeflow.org/{version}",
        "kind": plugin.kind,
        "metadata": {"name": name, "namespace": "ns"},
        "spec": {plugin.replicas_field: replicas, **spec},
    }


def loaded(plugin, roles, **fields):
    return load(plugin, StoredJob.from_json(manifest(plugin, roles, **fields)))


def valid(plugin, roles, **fields):
    result = loaded(plugin, roles, **fields)
    assert result.errors == []
    return result.job


def progress(**states):
    """For example `progress(running={"Worker": {0}})`."""
    result = Progress()
    for state, indices in states.items():
        getattr(result, state).update(indices)
    return result
