"""Which ranks a pod runs, from the variables that its framework gave it."""

from typing import Any

from training_operator.kube.objects import Projection, value_at

_NODE_RANKS = (
    *("PET_NODE_RANK", "RANK"),
    *("JAX_PROCESS_ID", "PROCESS_ID", "DMLC_TASK_ID", "DMLC_WORKER_ID"),
)


class _Variable(Projection, frozen=True):
    name: str = ""
    value: str = ""
    value_from: Any = None


class Container(Projection, frozen=True):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    resources: Any = None


def node_rank(container: Container, annotations: dict[str, str]) -> int | None:
    """None if the pods agree on it when they start, as in an elastic job, or have none."""
    fields = {f"metadata.annotations['{key}']": value for key, value in annotations.items()}
    values = {
        each.name: fields.get(value_at(each.value_from, "fieldRef", "fieldPath"), each.value)
        for each in container.env
        if each.name in _NODE_RANKS
    }
    return next((_number(values[name]) for name in _NODE_RANKS if name in values), None)


def ranks(container: Container, node: int | None) -> range | None:
    """The ranks that torchrun starts in this node. None if the spec does not say how many."""
    asked = next((each.value for each in container.env if each.name == "PET_NPROC_PER_NODE"), "")
    command = " ".join((*container.command, *container.args))
    if asked in ("auto", "gpu") and "torchrun" in command:
        asked = str(value_at(container.resources, "limits", "nvidia.com/gpu"))
    count = _number(asked)
    # torchrun's own flag wins over the variable.
    if node is None or not count or "--nproc" in command:
        return None
    return range(node * count, (node + 1) * count)


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
