"""A pod's spec as the sandbox runs it."""

from collections.abc import Mapping, Sequence

from training_operator.kube.objects import Json
from training_operator.sandbox.node.mpi.pods import without_transport

Entrypoints = Mapping[str, Sequence[str]]
"""What stands for the images' entrypoints, by container name. The empty name is for all others."""


def local_spec(spec: Json, entrypoints: Entrypoints) -> Json:
    def with_command(container: Json) -> Json:
        entrypoint = entrypoints.get(container.get("name", "")) or entrypoints.get("")
        if container.get("command") or not entrypoint:
            return container
        # A kubelet expands $(NAME) in a command, but not in an entrypoint.
        return container | {"command": [word.replace("$", "$$") for word in entrypoint]}

    spec = without_transport(spec)
    fields = (field for field in ("initContainers", "containers") if spec.get(field))
    return spec | {field: list(map(with_command, spec[field])) for field in fields}
