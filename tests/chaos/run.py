"""A seeded chaos run: jobs live their lives while the manager and its API server are abused.

Two real managers compete for a Lease. Each reaches a real API server through a proxy that injects
faults. The garbage collector and the batch Job controller are real too. The run plays the users and
the kubelets, which bypass the proxy. The faults:

- Requests: 8% are lost, late or sent twice, lose or delay their response, or get 409, 429 or 500.
  Some 500s come after the write was stored. Lists and watches get this at 1.5%, events never.
- Watches: one at a time is cut, goes silent, lags or expires, so that one cache falls behind.
- The leader: SIGKILL at a random time, around a status write or a delete, or as it creates a pod.
  Also SIGTERM, and the loss of its Lease.
- The API server: killed and restarted, every other time with etcd compacted.
- Pods: they fail, are evicted or deleted, restart a container, succeed early, or stop slowly and
  exit with 0 on SIGTERM.
- Nodes: one is lost, is put out of service, shows as not ready only after a peer's crash, is cut
  off and heals, or gets a termination notice.
- Jobs: they are edited, scaled, suspended, resumed, deleted and recreated under the same name.
- Another tenant keeps a deeply nested pod, a runtime whose patterns are slow to compile, and more
  jobs than there are workers behind a pod webhook that hangs.

The jobs are PyTorchJobs, TFJobs, JAXJobs, MPIJobs (v1) and TrainJobs, with every restart policy,
restart scope and clean-up policy, failure rules and a TTL. About one in six has simulated agents.
Gang scheduling, webhooks, MPIJob v2beta1 and TrainJob on JobSet are left out.

A restart would cure a job that the manager has forgotten. So the run goes in rounds, and in each
the last jobs must finish with no further kill.

To save time, the run shortens a dead leader's Lease once its requests have landed, and cuts a
silent watch after at most 2 s. The real waits have tests of their own. It deletes a finished pod
only after its job's status has it, and restarts the garbage collector with the API server, since
that can miss a deletion while its watch is down.
"""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

import uvloop

from tests.chaos.agent_life import AgentLife
from tests.chaos.cluster import Cluster
from tests.chaos.framework_life import KINDS, FrameworkLife
from tests.chaos.hostile_tenant import hostile_tenant
from tests.chaos.managers import SECRET, Managers
from tests.chaos.node_life import NodeLife
from tests.chaos.observer import API_SERVER_FLAGS, NAMESPACE, Observer, Violation
from tests.chaos.trainjob_life import RUNTIMES, TrainJobLife, runtimes
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.resources import NAMESPACES, NODES, SECRETS, SERVICE_ACCOUNTS
from training_operator.operator import Settings, job_kinds
from training_operator.runtime.clock import now
from training_operator.sandbox.control_plane import ControlPlane

KIND_NAMES = [*(kind.name for kind in KINDS), "TrainJob"]
RESIDENT_EVERY = 10
AGENTS_EVERY = 5
NODES_EVERY = 4
SETTLED_JOBS = 7
QUIET_SECONDS = 2


@dataclass(frozen=True)
class Size:
    """The defaults are those of `make chaos`."""

    jobs: int = 1000
    kills: int = 100
    leader_changes: int = 10
    """Besides the kills: by SIGTERM and by a lost lease, in turn."""
    outages: int = 4
    """Restarts of the API server. Every other one comes with a compaction."""
    rounds: int = 4
    """A kill would cure a job that the manager has forgotten, so each round ends without any."""
    at_once: int = 60
    train_job_every: int = 7
    """One job in so many is a TrainJob."""
    patience: float = 240
    """Seconds for any one promise. Less than the five minutes after which expectations lapse."""


def run(directory, seed, size, progress=lambda figures: None):
    """Returns the figures of a clean run. Raises Violation at the first broken invariant."""
    flags = [*API_SERVER_FLAGS, "--enable-priority-and-fairness=false"]  # The proxy gives the 429s.
    with ControlPlane(directory, api_server_flags=flags) as plane:
        kinds = job_kinds(Settings(kinds=KIND_NAMES))
        plane.install_crds(crd for kind in kinds for crd in kind.crds())
        try:
            return uvloop.run(Chaos(seed, size, progress).run(plane))
        except ExceptionGroup as errors:
            while isinstance(errors, ExceptionGroup):
                errors = errors.exceptions[0]
            raise errors from None


def faults(figures):
    return sum(count for name, count in figures.items() if name.startswith("fault: "))


class Chaos:
    def __init__(self, seed, size, progress):
        self._seed, self._size, self._progress = seed, size, progress
        self._figures = Counter()
        self._slots = asyncio.Semaphore(size.at_once)
        self._residents = []

    async def run(self, plane):
        started, size = now(), self._size
        async with Client(load_config(plane.kubeconfig)) as client, asyncio.TaskGroup() as tasks:
            observer = Observer(plane, KIND_NAMES)
            self._cluster = cluster = Cluster(plane, client, observer, tasks, size.patience)
            self._managers = managers = Managers(cluster, self._seed, KIND_NAMES, self._figures)
            await _furnish(cluster, size.at_once)
            services = (observer.run(), managers.keep_one_running(), managers.keep_one_running())
            background = [tasks.create_task(service) for service in services]
            blows = self._blows()
            async with hostile_tenant(cluster, client, self._seed, self._figures):
                for number in range(size.rounds):
                    jobs = range(number, size.jobs, size.rounds)
                    await self._round(jobs, blows[number :: size.rounds])
            await self._check_quiet()
            await self._check_nothing_leaks()
            for task in background:
                task.cancel()
        self._figures.update(pods=observer.pods_created, seconds=round(now() - started))
        return self._figures

    def _blows(self):
        size, managers = self._size, self._managers
        blows = [managers.kill] * size.kills
        blows += ([managers.hand_over, managers.depose] * size.leader_changes)[
            : size.leader_changes
        ]
        blows += ([self._compact, self._restart_api_server] * size.outages)[: size.outages]
        random.Random(self._seed).shuffle(blows)
        return blows

    async def _restart_api_server(self):
        await self._cluster.interrupt(self._cluster.plane.restart_api_server)
        self._figures["API server restarts"] += 1

    async def _compact(self):
        await self._cluster.interrupt(self._cluster.plane.compact)
        self._figures.update(["API server restarts", "compactions"])

    async def _round(self, jobs, blows):
        """Blows keep pace with the jobs, not with the clock, so any machine gets the same mix."""
        self._managers.stormy = True
        await self._managers.leader()
        async with asyncio.TaskGroup() as lives:
            watches = lives.create_task(self._managers.disturb_watches())
            dealt, first = 0, min(self._size.at_once, len(jobs) - 1)
            # Each job beyond the first ones starts when another has ended.
            for ended, number in enumerate(jobs, 1 - first):
                await self._slots.acquire()
                lives.create_task(self._live(number))
                while dealt < len(blows) * ended // (len(jobs) - first):
                    await blows[dealt]()
                    self._cluster.struck_at = now()
                    dealt += 1
                    self._progress(self._figures)
            watches.cancel()
        self._managers.stormy = False

    def _life(self, number):
        kind = FrameworkLife if number % self._size.train_job_every else TrainJobLife
        if kind is FrameworkLife and number % AGENTS_EVERY == 0:
            kind = AgentLife
        elif kind is FrameworkLife and number % NODES_EVERY == 0:
            kind = NodeLife
        return kind(self._cluster, self._seed, number)

    async def _live(self, number):
        life = self._life(number)
        async for step in life.begin():
            self._figures[f"step: {step}"] += 1
        self._figures[f"ending: {await life.end()}"] += 1
        self._figures.update(["jobs", f"kind: {life.resource.kind}"])
        self._slots.release()
        if life.record.verdict:
            await life.provoke()
        if number // self._size.rounds % RESIDENT_EVERY:
            await life.vanish()
        else:
            self._residents.append(life)

    async def _check_quiet(self):
        """With finished, running and suspended jobs, under the surviving leader and a new one."""
        numbers = range(self._size.jobs, self._size.jobs + SETTLED_JOBS)
        lives = [self._life(number) for number in numbers]
        await asyncio.gather(*(life.submit() for life in lives))
        await asyncio.gather(*(life.running() for life in lives))
        await asyncio.gather(*(life.suspend() for life in lives[::2]))
        self._residents += lives
        deadline = now() + self._size.patience
        leader = await self._managers.leader()
        while requests := await _requests_during(leader, asyncio.sleep(QUIET_SECONDS)):
            if now() > deadline:
                raise Violation(f"the operator does not go quiet: {requests}")
        leader.end()
        successor = await self._managers.leader()
        await asyncio.sleep(QUIET_SECONDS)
        if writes := [
            each for each in _work(successor.proxy.requests) if not each.startswith("GET")
        ]:
            raise Violation(f"a new leader found work to do among settled jobs: {writes}")

    async def _check_nothing_leaks(self):
        await asyncio.gather(*(life.vanish() for life in self._residents))
        ours = {
            f"/registry/leases/{NAMESPACE}/chaos",
            f"/registry/secrets/{NAMESPACE}/{SECRET}",
            f"/registry/serviceaccounts/{NAMESPACE}/default",
        }
        objects = self._cluster.observer.objects
        try:
            await self._cluster.expect("nothing leaks", lambda: objects.keys() == ours)
        except Violation:
            raise Violation(f"these have leaked: {sorted(objects.keys() - ours)}") from None


async def _furnish(cluster, healthy_nodes):
    for number in range(healthy_nodes):  # No node is lost while most are not ready.
        await cluster.call("create", NODES, {"metadata": {"name": f"healthy-{number}"}})
    await cluster.call("create", NAMESPACES, {"metadata": {"name": NAMESPACE}})
    await cluster.call("create", SECRETS, {"metadata": {"namespace": NAMESPACE, "name": SECRET}})
    account = {"metadata": {"namespace": NAMESPACE, "name": "default"}}
    await cluster.call("create", SERVICE_ACCOUNTS, account)
    for runtime in runtimes():
        await cluster.call("create", RUNTIMES, runtime, strict=True)


async def _requests_during(process, wait):
    before = len(process.proxy.requests)
    await wait
    return _work(process.proxy.requests[before:])


def _work(requests):
    """Leaves out the lease, watches, and the look-out for resources that are not installed."""
    return [
        f"{request.method} {request.path}"
        for request in requests
        if request.resource != "leases"
        and request.verb != "watch"
        and not ((request.verb == "list" or not request.resource) and request.status in (None, 404))
    ]
