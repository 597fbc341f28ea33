"""A tenant that does its worst in namespaces of its own. The other jobs must not notice."""

import asyncio
import contextlib
import itertools
import json
import random

from tests.support.running import pytorch_job
from tests.support.trainjobs import runtime, train_job, within
from tests.support.webhook import webhook
from training_operator.frameworks.api.definition import resource_of
from training_operator.frameworks.pytorch import PyTorch
from training_operator.kube.resources import NAMESPACES, PODS, SERVICE_ACCOUNTS
from training_operator.model.children import OPERATOR_NAME
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS

JOBS = resource_of(PyTorch())
HOSTILE, BEHIND_WEBHOOK = "hostile", "behind-webhook"
NESTING = 1200
# More than a manager of the chaos run has workers.
HANGING_JOBS = 6
# A killed manager's successor starts only when its last requests have ended.
WEBHOOK_TIMEOUT = 3
PAUSE_SECONDS = (5, 15)


@contextlib.asynccontextmanager
async def hostile_tenant(cluster, client, seed, figures):
    """Attacks for the length of the block, and then takes its objects away."""
    for name in (HOSTILE, BEHIND_WEBHOOK):
        await cluster.call("create", NAMESPACES, {"metadata": {"name": name}})
        await cluster.call(
            "create", SERVICE_ACCOUNTS, within(name, {"metadata": {"name": "default"}})
        )
    async with (
        webhook(cluster.plane, client, BEHIND_WEBHOOK, WEBHOOK_TIMEOUT) as hook,
        asyncio.TaskGroup() as group,
    ):
        hook.hang()
        tenant = _Tenant(cluster, random.Random(f"{seed}/hostile"), figures)
        # Managers meet these objects in their first list, and later ones in their watches.
        for attack in tenant.attacks:
            await tenant.play(attack)
        attacking = group.create_task(tenant.keep_attacking())
        yield
        attacking.cancel()
        await asyncio.wait([attacking])
        figures["pod creates that a tenant's webhook held"] = hook.hung
        await tenant.remove(BEHIND_WEBHOOK, JOBS)
        await tenant.remove(HOSTILE, TRAIN_JOBS, RUNTIMES, PODS)


class _Tenant:
    def __init__(self, cluster, rng, figures):
        self._cluster, self._rng, self._figures = cluster, rng, figures
        self._names = (f"attack-{number}" for number in itertools.count())
        self.attacks = (self.deeply_nested_pod, self.costly_patterns, self.hanging_pod_creates)

    async def keep_attacking(self):
        while True:
            await asyncio.sleep(self._rng.uniform(*PAUSE_SECONDS))
            await self.play(self._rng.choice(self.attacks))

    async def play(self, attack):
        await attack()
        self._figures[f"attack: {attack.__name__.replace('_', ' ')}"] += 1

    async def remove(self, namespace, *resources):
        for resource in resources:
            await self._cluster.call("request", "DELETE", resource.path(namespace))

    async def deeply_nested_pod(self):
        await self.remove(HOSTILE, PODS)
        entry = {"manager": "m", "operation": "Update", "apiVersion": "v1"}
        metadata = {
            "name": next(self._names),
            "labels": {OPERATOR_NAME: "any"},
            "managedFields": [entry | {"fieldsType": "FieldsV1", "fieldsV1": "DEEP"}],
        }
        pod = {"metadata": metadata, "spec": {"containers": [{"name": "c", "image": "i"}]}}
        body = json.dumps(pod).replace('"DEEP"', '{"f:a":' * NESTING + "{}" + "}" * NESTING)
        await self._cluster.call("request", "POST", PODS.path(HOSTILE), body=body.encode())

    async def costly_patterns(self):
        """No webhook guards the run's runtimes, so the planner meets this one."""
        await self.remove(HOSTILE, TRAIN_JOBS, RUNTIMES)
        name, patterns = next(self._names), [rf"\pL{{200}}{number}" for number in range(200)]
        rule = {"name": "costly", "action": "FailJobSet", "onJobFailureMessagePatterns": patterns}
        costly = runtime(name=name, failurePolicy={"rules": [rule]})
        await self._cluster.call("create", RUNTIMES, within(HOSTILE, costly))
        await self._cluster.call("create", TRAIN_JOBS, within(HOSTILE, train_job(name, name)))

    async def hanging_pod_creates(self):
        await self.remove(BEHIND_WEBHOOK, JOBS)
        for name in itertools.islice(self._names, HANGING_JOBS):
            job = within(BEHIND_WEBHOOK, pytorch_job(name, "true"))
            await self._cluster.call("create", JOBS, job)
