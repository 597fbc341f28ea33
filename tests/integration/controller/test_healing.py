"""Jobs of every kind recover from what they should, and end when they should."""

from datetime import datetime, timedelta

from tests.integration.controller.kinds import (
    WORKER,
    event,
    expires,
    has_exit_code_policy,
    pod_of,
    restart_operator,
    waits_for,
)
from training_operator.kube.resources import PODS, SERVICES
from training_operator.model.job import Replica
from training_operator.sandbox import pod_status
from training_operator.testing.trial import holding, uids


def counted(status, state):
    return sum(counts.get(state, 0) for counts in status.get("replicaStatuses", {}).values())


def seconds_since(time):
    return (datetime.fromisoformat(pod_status.now()) - datetime.fromisoformat(time)).seconds


async def test_a_quiet_job_meets_its_deadline_and_its_ttl_across_operator_restarts(every_kind):
    async def scenario(trial):
        await trial.start()
        started = (await trial.reaches("Running"))["startTime"]
        deadline = seconds_since(started) + 2
        await restart_operator(trial, activeDeadlineSeconds=deadline)
        ended = (await trial.reaches("Failed", failureCause="DeadlineExceeded"))["completionTime"]
        took = datetime.fromisoformat(ended) - datetime.fromisoformat(started)
        assert took >= timedelta(seconds=deadline)
        ttl = seconds_since(ended) + 2
        await restart_operator(trial, ttlSecondsAfterFinished=ttl)
        await expires(trial)
        assert seconds_since(ended) >= ttl

    await every_kind(scenario)


async def test_retries_that_were_spent_stay_spent_across_an_operator_restart(every_kind):
    async def scenario(trial):
        policy = "ExitCode" if has_exit_code_policy(trial.sample) else "OnFailure"
        pods = await trial.start(policy, backoffLimit=2)
        for spent in (1, 2):
            pods = await trial.replaced(await trial.kubelet.fail(pods[WORKER], 137))
            await trial.reaches("Running", restarts=spent)
        await restart_operator(trial)
        last = await trial.kubelet.fail(pods[WORKER], 137)
        await trial.reaches("Failed", restarts=2, failureCause="BackoffLimitExceeded")
        await trial.idle()
        assert uids(last) <= uids(*(await trial.children(PODS)).values())

    await every_kind(scenario)


async def test_a_permanent_exit_code_fails_the_job_at_once_and_it_still_expires(every_kind):
    async def scenario(trial):
        pods = await trial.start("ExitCode")
        await trial.kubelet.fail(pods[WORKER], 1)
        assert "completionTime" in await trial.reaches("Failed", restarts=None)
        await trial.update(runPolicy={"ttlSecondsAfterFinished": 0})
        await expires(trial)

    await every_kind(scenario, has_exit_code_policy)


async def test_eviction_preemption_and_deletion_cost_no_retry(every_kind):
    async def scenario(trial):
        policy = "ExitCode" if has_exit_code_policy(trial.sample) else "OnFailure"
        kubelet, pods = trial.kubelet, await trial.start(policy, backoffLimit=0)
        other = Replica("Worker", 0)
        evicted = await kubelet.evict(pods[WORKER])
        await kubelet.finish_termination(await kubelet.preempt(pods[other]))
        pods = await trial.replaced(evicted, pods[other])
        deleted = await kubelet.bind(pods[WORKER])
        await trial.client.delete(PODS, trial.namespace, deleted["metadata"]["name"])
        await kubelet.finish_termination(await kubelet.fail(deleted, 137))
        await trial.replaced(deleted)
        status = await trial.reaches("Running", restarts=None, freeRestarts=3)
        assert status["lastFailure"]["reason"] == "Deleted"

    await every_kind(scenario)


async def test_a_pod_on_a_dead_node_is_named_and_on_request_replaced(every_kind):
    async def scenario(trial):
        stuck = await trial.kubelet.bind((await trial.start("OnFailure"))[WORKER])
        name = stuck["metadata"]["name"]
        await trial.client.delete(PODS, trial.namespace, name, grace_seconds=1)
        await waits_for(trial, "PodStuckTerminating", name)
        await trial.update(runPolicy={"recovery": {"forceDeleteAfterSeconds": 1}})

        async def removed_by_the_operator():
            return not uids(stuck) & uids(*(await trial.children(PODS)).values())

        await trial.until(removed_by_the_operator)
        await trial.run()
        await trial.reaches("Running", waiting=None, restarts=None)

    await every_kind(scenario)


async def test_a_whole_restart_waits_for_the_last_old_pod(every_kind):
    async def scenario(trial):
        pods = await trial.start("OnFailure", recovery={"restartScope": "Job"})
        slow = await trial.kubelet.bind(pods[Replica("Worker", 0)])
        await trial.kubelet.fail(pods[WORKER], 1, message="boom")
        await trial.reaches("Restarting", restarts=1)
        await trial.gone(PODS, but=frozenset([slow["metadata"]["name"]]))
        await trial.reaches("Restarting", waiting=None)  # The back-off is over.
        await trial.idle()
        assert uids(*(await trial.children(PODS)).values()) == uids(slow)
        await trial.kubelet.finish_termination(await trial.kubelet.fail(slow, 1))
        for pod in (await trial.replaced(*pods.values())).values():
            assert {"name": "TRAINING_ATTEMPT", "value": "1"} in pod["spec"]["containers"][0]["env"]
        status = await trial.reaches("Running", restarts=1, freeRestarts=None)
        assert status["lastFailure"]["message"] == "boom"

    await every_kind(scenario)


async def test_a_failure_rule_fails_a_job_which_then_frees_all_but_the_evidence(every_kind):
    async def scenario(trial):
        rules = [{"action": "FailJob", "reasons": ["OOMKilled"]}]
        recovery = {"failureRules": rules}
        pods = await trial.start("OnFailure", cleanPodPolicy="Running", recovery=recovery)
        killed = await trial.kubelet.fail(pods[WORKER], 137, "OOMKilled")
        await trial.reaches("Failed", restarts=None)
        await trial.gone(PODS, but=frozenset([killed["metadata"]["name"]]))

    await every_kind(scenario)


async def test_a_never_pod_that_is_deleted_while_pending_is_made_again(every_kind):
    async def scenario(trial):
        await trial.create(trial.manifest())
        await trial.reaches()
        await trial.idle()
        pod = (await trial.pods())[WORKER]
        await trial.client.delete(PODS, trial.namespace, pod["metadata"]["name"])
        await trial.replaced(pod)
        await trial.reaches("Running", freeRestarts=None, lastFailure=None)

    await every_kind(scenario)


async def test_a_never_pod_that_succeeds_and_goes_with_no_manager_does_not_run_again(every_kind):
    async def scenario(trial):
        name = (await trial.start())[WORKER]["metadata"]["name"]
        await trial.stop_operator()
        await trial.kubelet.succeed(name)
        await trial.client.delete(PODS, trial.namespace, name)
        trial.start_operator()
        assert "not known" in (await trial.reaches("Failed"))["lastFailure"]["message"]
        assert name not in await trial.children(PODS)

    await every_kind(scenario, lambda sample: sample.resource.kind == "PyTorchJob")


async def test_with_no_clean_pod_policy_the_pods_that_outlive_the_job_stop_and_stay(every_kind):
    async def scenario(trial):
        pods = await trial.start(cleanPodPolicy=None)
        services = await trial.children(SERVICES)
        await trial.update(runPolicy={"activeDeadlineSeconds": 1})
        assert "podsStopBy" in await trial.reaches("Failed")
        await trial.idle()
        for pod in pods.values():
            await trial.kubelet.stop_at_deadline(pod, exit_code=0)
        await trial.idle()
        assert (await trial.children(SERVICES)).keys() == services.keys()
        left = await trial.kubelet.pods(count=len(pods))
        assert {pod["status"]["reason"] for pod in left} == {"DeadlineExceeded"}
        await trial.reaches("Failed", failureCause="DeadlineExceeded", lastFailure=None)

    await every_kind(scenario)


async def test_a_job_that_fails_by_eviction_warns_of_the_pods_that_it_keeps(every_kind):
    async def scenario(trial):
        pods = await trial.start()
        await trial.kubelet.evict(pods[WORKER])
        assert (await trial.reaches("Failed"))["lastFailure"]["reason"] == "Evicted"
        assert (await event(trial, "PodsOutliveJob"))["type"] == "Warning"
        await trial.idle()
        assert len(await trial.children(PODS)) == len(pods)
        await trial.update(runPolicy={"cleanPodPolicy": "Running"})
        await trial.gone(PODS, but=frozenset([pods[WORKER]["metadata"]["name"]]))

    await every_kind(scenario)


async def test_a_replica_that_succeeded_is_not_run_again_however_soon_its_pod_goes(every_kind):
    async def scenario(trial):
        name = (await trial.kubelet.succeed((await trial.start())[WORKER]))["metadata"]["name"]
        await trial.client.delete(PODS, trial.namespace, name)

        async def recorded():
            return (await trial.reaches("Running"))["ledger"].get("succeeded") == {"Worker": "1"}

        await trial.until(recorded)
        await restart_operator(trial)
        await trial.idle()
        assert WORKER not in await trial.pods()

    await every_kind(scenario)


async def test_a_role_of_no_replicas_gets_nothing_and_the_job_succeeds(every_kind):
    def without_workers(sample):
        manifest = sample.manifest()
        sample.replica_specs(manifest)["Worker"]["replicas"] = 0
        return manifest

    async def scenario(trial):
        await trial.create(without_workers(trial.sample))
        (lead,) = (await trial.run()).values()
        await trial.idle()
        names = {*await trial.children(PODS), *await trial.children(SERVICES)}
        assert names == {lead["metadata"]["name"]}
        await trial.kubelet.succeed(lead)
        await trial.reaches("Succeeded")

    await every_kind(scenario, lambda s: s.groups[1:] and not s.load(without_workers(s)).errors)


async def test_a_job_with_a_ttl_is_suspended_and_not_deleted_and_shows_its_resume(every_kind):
    async def scenario(trial):
        await trial.start(ttlSecondsAfterFinished=0)
        await trial.update(runPolicy={"suspend": True})
        await trial.gone(PODS)
        await trial.idle()
        status = await trial.reaches("Suspended")
        assert (holding(status), counted(status, "active")) == (["Created", "Suspended"], 0)
        await trial.update(runPolicy={"suspend": False})
        await pod_of(trial, WORKER)

        async def shows_created():
            status = await trial.reaches()
            assert status["conditions"][-1]["reason"].endswith("Resumed"), status
            return [each["type"] for each in status["currentCondition"]] == ["Created"]

        await trial.until(shows_created)

    await every_kind(scenario)


async def test_waiting_for_a_late_peer_uses_up_no_retry(every_kind):
    async def scenario(trial):
        await trial.create(trial.sample.manifest("OnFailure", backoffLimit=1))
        waiting = []
        for replica in trial.job.replicas():
            pod = await pod_of(trial, replica)
            if containers := pod["spec"].get("initContainers"):
                tired = [
                    {
                        "name": c["name"],
                        "image": "",
                        "imageID": "",
                        "ready": False,
                        "restartCount": 3,
                    }
                    for c in containers
                ]
                patch = {"status": {"initContainerStatuses": tired}}
                where = PODS, trial.namespace, pod["metadata"]["name"]
                waiting.append(await trial.client.patch(*where, patch, subresource="status"))
        assert waiting
        await restart_operator(trial)
        await trial.idle()
        assert holding(await trial.reaches(restarts=None)) == ["Created"]

    # An MPI launcher's init container waits without ever failing, and other kinds have none.
    await every_kind(scenario, lambda sample: sample.framework.waiters)
