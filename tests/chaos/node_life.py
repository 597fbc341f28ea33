"""What can happen to the nodes of a job that restarts as a whole."""

from tests.chaos.framework_life import FrameworkLife
from tests.chaos.life import KILLED
from tests.chaos.observer import uid
from tests.support.nodes import SPOT_NOTICE, node
from training_operator.kube.resources import NODES
from training_operator.model.nodes import OUT_OF_SERVICE
from training_operator.sandbox import pod_status

NEVER = 10**6


class NodeLife(FrameworkLife):
    def __init__(self, cluster, seed, number):
        super().__init__(cluster, seed, number)
        self.policy, self.whole, self.rules, self.on_node = "OnFailure", True, False, False
        self.loss_seconds = self.rng.choice((1, NEVER))

    def recovery(self):
        return super().recovery() | {"nodeLossSeconds": self.loss_seconds}

    def steps(self):
        heals = [self.cut_a_node_that_heals] * 2 if self.loss_seconds == NEVER else []
        return [self.lose_a_node, self.lose_a_node_after_a_crash, self.give_a_node_notice, *heals]

    async def lose_a_node(self):
        _, name = await self._pod_on_a_node()
        self.start_over()
        self.earn("freeRestarts")
        await self._cut(name, lost=True)
        await self._counted_against(name)

    async def lose_a_node_after_a_crash(self):
        """The node shows as not ready only once a peer's crash has been counted."""
        pod, name = await self._pod_on_a_node()
        self.cluster.dead_pods.add(uid(pod))
        peer = next(each for each in await self.running() if uid(each) != uid(pod))
        self.start_over()
        self.earn("restarts")
        await self.cluster.report(peer, "Failed", KILLED)
        await self.counted([peer])
        self.record.refunds += 1
        self.earn("freeRestarts")
        self.due["restarts"] -= 1
        await self._cut(name, lost=True)
        await self._counted_against(name)
        self.record.earned["restarts"] -= 1

    async def cut_a_node_that_heals(self):
        pod, name = await self._pod_on_a_node()
        await self._cut(name, lost=False)
        await self.expect("the job says so", lambda: self._waiting == "NodeNotReady")
        await self._set(name)
        self.cluster.dead_pods.remove(uid(pod))
        await self.expect("the job waits no longer", lambda: self._waiting != "NodeNotReady")

    async def give_a_node_notice(self):
        _, name = await self._pod_on_a_node()
        self.start_over()
        self.earn("freeRestarts")
        await self._set(name, taints=[SPOT_NOTICE])
        await self._counted_against(name)

    @property
    def _waiting(self):
        return self.record.status.get("waiting", {}).get("reason")

    async def _pod_on_a_node(self):
        """The run has no scheduler, so a pod gets a node only when a step needs one."""
        pod = self.rng.choice(await self.running())
        await self._counted_in_full()
        name = f"node-{uid(pod)}"
        await self.cluster.call("create", NODES, node(name, pod_status.now()))
        await self.cluster.bind(pod, name)
        return pod, name

    async def _cut(self, name, *, lost):
        self.cluster.dead_pods.add(name.removeprefix("node-"))
        taints = [OUT_OF_SERVICE] if lost and self.loss_seconds == NEVER else []
        await self._set(name, ready="Unknown", taints=taints)

    async def _set(self, name, **fields):
        self.record.story.append(f"-- {name}: {fields}")
        wanted, call = node(name, pod_status.now(), **fields), self.cluster.call
        await call("patch", NODES, "", name, {"status": wanted["status"]}, subresource="status")
        await call("patch", NODES, "", name, {"spec": wanted["spec"]})

    async def _counted_against(self, name):
        await self.counted()
        if self.record.status["lastFailure"].get("node") != name:
            raise self.record.violation(f"the failure does not name {name}")
        await self.running()
        await self.cluster.call("delete", NODES, "", name)
