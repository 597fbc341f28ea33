"""One seeded schedule: a job, the faults that strike it, and the invariants that must hold.

1. Two attempts never run together, and nothing starts after the end or during a suspend.
2. One fault costs at most one retry, and a disruption none. Only attempts that ran are listed.
3. Succeeded means that the work of one attempt was finished.
4. A healthy job is never restarted, and no healthy rank or node is blamed.
5. Once faults stop, the job ends. That is more than that it trains or says why it waits.
   After a cancel, no container is left either.
6. No agent kills a rank that is saving.
7. A rank that was lost with its node has no peer to train with, and stops when the node is back.
8. Under minReplicas, an attempt's ranks agree on its size and lead, and have at least that many
   pods. The job is back at its full size once all its pods can run, and does not flap.
"""

import random
from functools import cache
from unittest import mock

import msgspec

from tests.simulation.controllers import Controllers
from tests.simulation.kubelet import Pod
from tests.simulation.manager import Manager
from tests.simulation.nodes import Node
from tests.simulation.training import Training
from tests.simulation.world import Violation, World, terminating
from tests.support.trainjobs import replicated, runtime, train_job
from tests.support.world import pytorch
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.lifecycle.nodes import vacate
from training_operator.model.state import CANCEL
from training_operator.trainjob.job_kind import TrainJobKind

BACKENDS = ("pods", "batch-jobs", "jobset")
GRACE_SECONDS = 8
HANG_SECONDS = 40
SETTLE_SECONDS = 1500
GROW_SECONDS = 3000
MAX_FAULTS = 3
SHARE_OF_NODE_FAULTS = 0.2
SHARE_THAT_SHRINKS = 0.25
# An agent that gets no answer tries again within this time.
FENCE_SECONDS = 30


@cache
def _kind(backend):
    return FrameworkKind(PyTorch()) if backend == "pods" else TrainJobKind()


class Schedule:
    def __init__(self, seed):
        rng, self.seed = random.Random(f"job {seed}"), seed
        self.backend = BACKENDS[seed % len(BACKENDS)]
        self.size = rng.choice((2, 2, 3))
        # Starting Python and its libraries takes longer than a kubelet needs to report a start.
        self.load_seconds = rng.choice((4, 8))
        self.drop_rate = rng.choice((0, 0, 0.05))
        self.limit = rng.choice((0, 1, 9, 9, 9, 9))
        self.detects_hangs = rng.random() < 0.5
        self.always = self.backend == "pods" and rng.random() < 0.2
        self._capacity_rng = random.Random(f"capacity {seed}")
        self.least = self.size
        self.world = world = self._world(rng)
        self.training = Training(
            world,
            self.size,
            self.least,
            peers_raise=rng.random() < 0.7,
            exits_with_0=rng.random() < 0.5,
        )
        self.pods, self.nodes = {}, {}
        self._node_rng = random.Random(f"nodes {seed}")
        self.faults = self.disturbances = 0
        """Faults may cost a retry each. Disturbances may restart the job, but only for free."""
        self.culprits, self.allowed = set(), set()
        self._has_deadline = self._cancelled = self._frozen = False
        self._quiet_at = 0.0
        if self.backend != "pods":
            Controllers(world)
        world.watchers.append(self._watch)
        world.changed()
        self.manager = Manager(world, self._planned)

    def _world(self, rng):
        agent = {"restartInPlace": rng.random() < 0.9}
        agent |= {"hangTimeoutSeconds": HANG_SECONDS} if self.detects_hangs else {}
        # An agent may wait at a barrier, or start without the operator, long before its peers.
        agent |= {"firstProgressSeconds": 600} if self.detects_hangs else {}
        policy = {"backoffLimit": self.limit, "recovery": {"restartScope": "Job", "agent": agent}}
        probe = {"exec": {"command": ["healthy"]}}
        main = {"startupProbe": probe, "livenessProbe": probe} if rng.random() < 0.1 else {}
        if (
            agent["restartInPlace"]
            and not main
            and self._capacity_rng.random() < SHARE_THAT_SHRINKS
        ):
            self.size += self._capacity_rng.randint(0, 1)
            self.least = self._capacity_rng.randint(1, self.size - 1)
            policy["recovery"]["minReplicas"] = self.least
        pod, kind = {"terminationGracePeriodSeconds": GRACE_SECONDS}, _kind(self.backend)
        if self.backend == "pods":
            main |= {"name": "pytorch", "image": "train", "command": ["train"]}
            restart = "Always" if self.always else "OnFailure"
            job = pytorch(self.size - 1, restart, pod=pod | {"containers": [main]}, **policy)
            return World(self.seed, kind, job)
        job = train_job(trainer={"numNodes": self.size, "command": ["train"]}, **policy)
        blueprint = runtime(replicated(container=main, pod=pod), policy={"torch": {}})
        absent = () if self.backend == "jobset" else ("JobSet",)
        return World(self.seed, kind, job, [blueprint], absent)

    def wait_for_a_node(self):
        """Where a job may shrink, capacity is scarce."""
        if self.least == self.size or self._capacity_rng.random() < (0.4 if self.pods else 0.9):
            return 0
        self.disturbances += 1
        return self._capacity_rng.choice((10, 45, 200))

    def _watch(self, obj, deleted):
        if obj["kind"] == "Pod":
            uid = obj["metadata"]["uid"]
            if uid not in self.pods:
                self.pods[uid] = Pod(self, obj)
            self.pods[uid].watch(deleted)
        elif obj is self.world.job:
            self._check_status()

    def _planned(self, plan):
        """Notes the attempts that an agent would now start, or that need no agent's consent."""
        status = msgspec.to_builtins(plan.status) if plan.status else self.world.status
        directive = plan.directives and plan.directives.default
        if directive and directive.action in ("Run", "Exit"):
            self.allowed.add(directive.attempt)
        elif not status.get("ledger", {}).keys() & {"inPlace", "backoffUntil", "retired"}:
            self.allowed.update(each["number"] for each in status.get("attempts", ())[-1:])

    def run(self):
        """Raises Violation."""
        # In every other schedule the batch Job counts as large, and so replaces single pods.
        largest = vacate.MAX_REPLACED_JOB if self.seed // len(BACKENDS) % 2 else 1
        with mock.patch.object(vacate, "MAX_REPLACED_JOB", largest):
            return self._run()

    def _run(self):
        world, rng = self.world, self.world.rng
        world.run(60, done=self._all_train)
        time = world.clock + rng.uniform(1, 4)
        for _ in range(rng.randint(0, MAX_FAULTS)):
            world.after(time - world.clock, self._strike)
            time += rng.choice((rng.uniform(0, 2), rng.uniform(0, 8), rng.uniform(8, 25)))
        world.run(time)
        while world.clock < (quiet_at := self._quiet_at):
            world.after(quiet_at - world.clock + 0.001, lambda: None)
            world.run(quiet_at + 0.002)
        self.drop_rate = 0
        if self.least < self.size and self._capacity_rng.random() < 0.5:
            world.run(world.clock + GROW_SECONDS, done=self._has_grown_back)
            if not self._has_grown_back():
                raise Violation(8, "the job has not grown back")
        if rng.random() < 0.25 and not self._frozen:
            self.training.last_rank_raises = self._raise_at_the_end
        # A pod that is always restarted cannot succeed, so that job only has to train.
        if not self.always:
            self.training.finish()
        world.run(world.clock + SETTLE_SECONDS, done=self._has_settled)
        if not self._has_settled():
            raise Violation(5, f"the job is stuck: {[rank.doing for rank in self.training.ranks]}")
        return self

    def story(self):
        def text(entry):
            is_status = isinstance(entry, msgspec.Struct)
            return msgspec.json.encode(entry).decode() if is_status else entry

        head = f"seed {self.seed} on {self.backend}: {self._policy}"
        return "\n".join([head, *(f"{time:7.2f} {text(each)}" for time, each in self.world.story)])

    def _all_train(self):
        ranks = [rank for rank in self.training.ranks if rank.doing == "training"]
        return bool(ranks) and len(ranks) == ranks[0].size

    def _has_grown_back(self):
        sizes = {rank.size for rank in self.training.ranks if rank.doing == "training"}
        return self.world.ended or self.size in sizes

    def _has_settled(self):
        if self._cancelled:
            containers = (pod.container for pod in self.pods.values() if pod.container)
            return self.world.ended and not any(each.running for each in containers)
        if self.world.ended:
            # No agent is left holding its pod, unless the pod's own policy restarts it.
            waiting = (p.container for p in self.pods.values() if p.container and not self.always)
            return not any(c.running and not (c.rank and c.rank.running) for c in waiting)
        return self.always and self._all_train() and not self.world.holds("Restarting")

    def _check_status(self):
        world, status = self.world, self.world.status
        restarts, free = status.get("restarts", 0), status.get("freeRestarts", 0)
        if restarts + free and not self.faults + self.disturbances:
            raise Violation(4, "a healthy job was restarted")
        if self.least < self.size and free > 3 * (self.faults + self.disturbances):
            raise Violation(8, f"the job flaps: it has had {free} free restarts")
        failed = world.holds("Failed") and not (self._has_deadline or self._cancelled)
        if restarts + failed > self.faults or (failed and restarts < self.limit):
            raise Violation(2, f"{self.faults} faults cost {restarts} retries; failed: {failed}")
        attempts = status.get("attempts", ())
        if never := {each["number"] for each in attempts} - self.allowed:
            raise Violation(2, f"attempt {min(never)} is listed, and was never allowed to run")
        done = {each["number"] for each in attempts if each.get("cause") == "Succeeded"}
        if (world.succeeded and not self.training.finished) or done - self.training.finished:
            raise Violation(3, f"it has succeeded in {done}; finished: {self.training.finished}")
        failure = status.get("lastFailure", {})
        blamed = "rank" in failure or (failure.get("pod") and not failure.get("disrupted"))
        if blamed and failure["pod"] not in self.culprits:
            raise Violation(4, f"{failure['pod']} is blamed, and was healthy")

    # The faults.

    def _strike(self):
        world = self.world
        if self._frozen or world.ended:
            return
        ranks = [rank for rank in self.training.ranks if rank.doing == "training"]
        live = [p for p in self.pods.values() if p.container and p.container.running]
        live = [pod for pod in live if world.exists(pod.obj) and not terminating(pod.obj)]
        live = [pod for pod in live if world.clock >= pod.offline_until]
        fresh = [pod for pod in live if pod not in self.nodes]
        may_write = fresh and world.clock >= world.away_until
        if may_write and self._node_rng.random() < SHARE_OF_NODE_FAULTS:
            self._strike_a_node(self._node_rng.choice(fresh))
            return
        choices = [self._manager_away, self._manager_crashes, self._api_away]
        if world.clock >= world.away_until:
            choices += [self._suspend, self._edit, self._deadline, self._cancel]
            choices += [self._evict, self._vanish, self._interrupt_the_barrier] if live else []
        choices += [self._kill, self._kill, self._cut_off, self._shut_down] if live else []
        if ranks:
            choices += [self._raise] * 4 + [self._crash_during_save] * 2
            choices += [self._hang] * 2 + [self._device_fault, self._tidy_crash]
        fault = world.rng.choice(choices)
        pod = world.rng.choice(live) if live else None
        rank = world.rng.choice(ranks) if ranks else None
        world.say(f"FAULT {fault.__name__}, with {pod and pod.name} or rank {rank and rank.index}")
        fault(pod=pod, rank=rank, live=live)

    def _strike_a_node(self, pod):
        faults = [self._node_dies, self._cut_the_link] * 2
        faults += [self._stop_the_kubelet, self._warn, Node.is_cordoned]
        fault = self._node_rng.choice(faults)
        self.world.say(f"FAULT {fault.__name__}, on the node of {pod.name}")
        self.nodes[pod] = Node(pod)
        fault(self.nodes[pod])

    def _node_dies(self, node):
        self._silences_an_agent()
        node.dies(deleted_after=self.world.rng.choice((None, None, 0.5, 15)))

    def _cut_the_link(self, node):
        self._silences_an_agent()
        seconds = self._lasts(5, 30, 70, 200)
        node.is_cut_off(seconds, peers_time_out=self.world.rng.random() < 0.5)
        self.world.after(seconds + FENCE_SECONDS, self._check_fence, node.pod)
        self._quiet_at = max(self._quiet_at, self.world.clock + seconds + FENCE_SECONDS)

    def _silences_an_agent(self):
        self.disturbances += 1
        # A manager that has never heard the agent cannot miss it, and a kubelet's restart waits for
        # no inquiry. The peers' errors then count, until the node shows as not ready.
        self.faults += self.always or not (self.manager.alive and self._all_train())

    def _check_fence(self, pod):
        if pod.container.running and not self.world.exists(pod.obj):
            raise Violation(7, f"{pod.name} was replaced, and still runs")

    def _stop_the_kubelet(self, node):
        """That is no disturbance: a job that trains must go on."""
        # A job that grows meanwhile makes no step for a moment, and so it loses the node.
        self.disturbances += self.least < self.size
        node.loses_its_kubelet(self._lasts(70, 200))

    def _warn(self, node):
        self.disturbances += 1
        node.warns()

    def _lasts(self, *choices):
        seconds = self.world.rng.choice(choices)
        self._quiet_at = max(self._quiet_at, self.world.clock + seconds)
        self.world.say(f"for {seconds} s")
        return seconds

    def _at_fault(self, rank):
        self.faults += 1
        self.culprits.add(rank.container.pod.name)

    def _raise(self, rank, **_):
        self._at_fault(rank)
        rank.raises(lingers=self.world.rng.random() < 0.2)

    def _device_fault(self, rank, **_):
        self._at_fault(rank)
        rank.raises(category="Device")

    def _tidy_crash(self, rank, **_):
        self._at_fault(rank)
        rank.leaves_before_it_raises()

    def _raise_at_the_end(self, rank):
        self.training.last_rank_raises = None
        self.world.say("FAULT the last rank raises after the last step")
        self._at_fault(rank)
        self.world.after(0, rank.raises)

    def _crash_during_save(self, rank, **_):
        for peer in [peer for peer in rank.peers if peer is not rank][:1]:
            peer.saves()
        self._raise(rank)

    def _hang(self, rank, **_):
        self._at_fault(rank)
        rank.hangs()

    def _kill(self, live, **_):
        """One fault kills several containers, whose ends are reported one after the other."""
        self.faults += 1
        rng = self.world.rng
        for order, pod in enumerate(rng.sample(live, rng.randint(1, len(live)))):
            self.culprits.add(pod.name)
            pod.lateness = 0.1 + order * rng.choice((0.6, 1.2))
            pod.container.sigkill()

    def _evict(self, pod, **_):
        self.disturbances += 1
        pod.evict()

    def _shut_down(self, pod, **_):
        self.disturbances += 1
        pod.shut_down()

    def _vanish(self, pod, **_):
        self.disturbances += 1
        pod.vanish()

    def _interrupt_the_barrier(self, pod, **_):
        """The job ends or is suspended just as a pod's replacement comes to the barrier."""
        world, give_up_at = self.world, self.world.clock + self._lasts(30)

        def look():
            containers = (each.container for each in self.pods.values() if each.container)
            if world.ended or self._frozen or world.clock > give_up_at:
                return
            if any(each.running and each.rank is None for each in containers):
                world.rng.choice((self._suspend, self._deadline, self._cancel))()
            else:
                world.request(0.1, look)

        self._evict(pod)
        look()

    def _cut_off(self, pod, **_):
        pod.cut_off_until = self.world.clock + self._lasts(5, 20, 70)

    def _api_away(self, **_):
        world = self.world
        world.away_until = max(world.away_until, world.clock + self._lasts(3, 20, 45))

    def _manager_away(self, **_):
        if self.manager.alive:
            self.manager.die()
        self.world.request(self._lasts(1, 17, 66), self._new_manager)

    def _manager_crashes(self, **_):
        """It dies between two writes, right after it has next stored a status."""
        self.manager.dies_after_writes = self.world.rng.randint(0, 2)
        self._replace_when_dead(self.manager)

    def _replace_when_dead(self, manager):
        if manager.alive:
            self.world.after(5, self._replace_when_dead, manager)
        else:
            self.world.request(self.world.delay(17), self._new_manager)

    def _new_manager(self):
        if not self.manager.alive:
            # A pod that came and went unseen leaves no trace, so its peers' errors cost a retry.
            # So do those of a silent node's peers, until the node shows as not ready.
            starting = "startingSince" in self.world.status.get("ledger", ())
            silent = any(self.world.clock < pod.offline_until for pod in self.nodes)
            if self.disturbances and (starting or silent):
                self.faults += 1
            self.manager = Manager(self.world, self._planned)

    @property
    def _policy(self):
        spec = self.world.job["spec"]
        return spec.get("runPolicy", spec)

    def _set(self, **fields):
        self._policy.update(fields)
        self.world.changed(self.world.job)

    def _suspend(self, **_):
        self._set(suspend=True)
        self.world.request(self._lasts(0.3, 2, 15), lambda: self._set(suspend=False))

    def _deadline(self, **_):
        self._has_deadline = True
        self._set(activeDeadlineSeconds=1)

    def _cancel(self, **_):
        self._cancelled = True
        self.world.job["metadata"].setdefault("annotations", {})[CANCEL] = "true"
        self.world.changed(self.world.job)

    def _edit(self, **_):
        """Without an agent no cause is known, so no fault follows its removal."""
        leaving = any(map(terminating, self.world.all("Pod")))
        answered = (self._all_train() and not leaving) or self.world.holds("Restarting")
        self._frozen = answered and self.world.rng.random() < 0.5
        agent = self._policy["recovery"]["agent"] | {"restartInPlace": False}
        self._set(recovery={"restartScope": "Job"} | ({} if self._frozen else {"agent": agent}))
