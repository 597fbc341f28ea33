import asyncio
import logging
import re
import signal
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from tests.support.manager import PYTORCH_JOBS, pytorch_job
from training_operator.kube.resources import NAMESPACES, SERVICE_ACCOUNTS
from training_operator.operator import Operator, Settings
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.waiting import eventually


def process_state():
    return (
        {family.name for family in REGISTRY.collect()},
        list(logging.root.handlers),
        logging.root.level,
        signal.getsignal(signal.SIGTERM),
        asyncio.all_tasks(),
    )


@pytest.mark.usefixtures("crds")
async def test_two_operators_in_one_process_share_nothing_and_leave_nothing(client, namespace):
    names = [namespace, f"{namespace}-second"]
    await client.create(NAMESPACES, {"metadata": {"name": names[1]}})
    await eventually(lambda: client.list(SERVICE_ACCOUNTS, names[1]))
    before = process_state()
    operators = [
        Operator(client, Settings(namespaces=[name], kinds=["PyTorchJob"])) for name in names
    ]
    stops = [asyncio.Event(), asyncio.Event()]
    runs = [asyncio.create_task(o.run(stop)) for o, stop in zip(operators, stops, strict=True)]

    def jobs_created(operator):
        counts = [
            operator.manager.registry.get_sample_value(
                "training_operator_jobs_created_total",
                {"job_namespace": name, "framework": "pytorch"},
            )
            for name in names
        ]
        return [count or 0 for count in counts]

    for name in names:
        await client.create(PYTORCH_JOBS, pytorch_job(name))
    await eventually(lambda: [*map(jobs_created, operators)] == [[1, 0], [0, 1]])

    stops[0].set()
    await runs[0]
    for name in names:
        await client.create(PYTORCH_JOBS, pytorch_job(name, "later"))
    await Kubelet(client, names[1]).pods("later", count=2)
    assert await Kubelet(client, names[0]).pods("later") == []

    runs[1].cancel()
    await asyncio.wait(runs)
    assert process_state() == before
    await client.delete(NAMESPACES, "", names[1])


@pytest.mark.usefixtures("crds")
async def test_the_manuals_program_runs_jobs(control_plane, client, namespace, kubelet):
    page = (Path(__file__).parents[3] / "docs" / "cli.md").read_text()
    program, stop = {}, asyncio.Event()
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], program)
    names = [namespace, f"{namespace}-absent"]
    run = asyncio.create_task(program["operate"](control_plane.kubeconfig, names, stop))
    await client.create(PYTORCH_JOBS, pytorch_job(namespace))
    assert await kubelet.pods("job", count=2)
    stop.set()
    await run
