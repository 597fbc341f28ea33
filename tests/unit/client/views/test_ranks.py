import msgspec
import pytest

from training_operator.backends.jobset_spec import COMPLETION_INDEX
from training_operator.client.views.ranks import Container, node_rank, ranks
from training_operator.trainjob.policies.base import POD_INDEX

GPUS = {"limits": {"nvidia.com/gpu": "8"}}


@pytest.mark.parametrize(
    ("variables", "command", "expected"),
    [
        ({"PET_NODE_RANK": POD_INDEX, "PET_NPROC_PER_NODE": "2"}, "bash", (3, range(6, 8))),
        ({"PET_NODE_RANK": "1", "PET_NPROC_PER_NODE": "auto"}, "torchrun", (1, range(8, 16))),
        ({"PET_NODE_RANK": "1", "PET_NPROC_PER_NODE": "auto"}, "python", (1, None)),
        ({"PET_NODE_RANK": "1", "PET_NPROC_PER_NODE": "2"}, "torchrun --nproc=4", (1, None)),
        ({"PET_NPROC_PER_NODE": "2"}, "torchrun", (None, None)),
        ({"JAX_PROCESS_ID": POD_INDEX}, "python", (3, None)),
        ({"RANK": "$(OTHER)"}, "python", (None, None)),
    ],
)
def test_ranks_are_given_only_where_the_pods_spec_settles_them(variables, command, expected):
    env = [
        {"name": name, "value" if isinstance(value, str) else "valueFrom": value}
        for name, value in variables.items()
    ]
    spec = {"command": command.split(), "env": env, "resources": GPUS}
    container = msgspec.convert(spec, Container)
    node = node_rank(container, {COMPLETION_INDEX: "3"})
    assert (node, ranks(container, node)) == expected
