"""The tests that every kind of job passes, whatever its API."""

import json
from typing import Any

import pytest

from training_operator.kube.errors import Invalid
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS, SERVICES
from training_operator.model.job import Replica
from training_operator.testing.trial import Trial, holding, uids

KILLED = 137
RECOVERY = "training.kubeflow.org/recovery"
SCOPES = ["Replica", "Job"]


class LifeCycleTests:
    """A subclass provides the fixture `trial`, and says which restart policies its kind has."""

    pytestmark = pytest.mark.asyncio

    def _allowed(self, *restart_policies: str) -> list[str]:
        raise NotImplementedError

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "policy" in metafunc.fixturenames:
            metafunc.parametrize("policy", self._allowed("OnFailure", "ExitCode"))
        if "final" in metafunc.fixturenames:
            metafunc.parametrize("final", self._allowed("Never", "ExitCode"))

    async def test_each_replica_gets_a_pod_and_a_name_that_peers_can_reach(
        self, trial: Trial
    ) -> None:
        await trial.check_wiring(await trial.start())
        status = await trial.reaches("Running")
        assert holding(status) == trial.conditions_in("Running")
        assert "startTime" in status

    async def test_a_settled_job_needs_no_write_even_from_a_new_operator(
        self, trial: Trial
    ) -> None:
        async def everything() -> list[Any]:
            children = [(await trial.children(each)).values() for each in trial.owned_resources()]
            written = [
                {key: value for key, value in child.items() if key not in ("metadata", "status")}
                | {"uid": child["metadata"]["uid"]}
                for found in children
                for child in found
            ]
            return [await trial.read(), *written]

        await trial.start()
        await trial.idle()
        before = await everything()
        await trial.stop_operator()
        trial.start_operator()
        await trial.idle()
        assert await everything() == before

    async def test_a_job_whose_replicas_succeed_succeeds_and_keeps_its_pods(
        self, trial: Trial
    ) -> None:
        started = await trial.start()
        finished = await trial.finish()
        assert uids(*started.values()) <= uids(*finished)
        status = await trial.reaches("Succeeded")
        assert holding(status) == trial.conditions_in("Succeeded")
        assert status["conditions"][-1]["type"] == holding(status)[-1]
        assert "completionTime" in status
        await trial.idle()
        assert uids(*(await trial.pods()).values()) == uids(*finished)

    async def test_a_failure_that_allows_no_retry_fails_the_job_and_says_why(
        self, trial: Trial, final: str
    ) -> None:
        await _fails_because_of(trial, await trial.fail_for_good(final), exit_code=3)

    @pytest.mark.parametrize("scope", SCOPES)
    async def test_a_failure_rule_can_fail_a_job_that_has_retries_left(
        self, trial: Trial, scope: str
    ) -> None:
        rules = [{"action": "FailJob", "exitCodes": [3]}]
        recovery = {"restartScope": scope, "failureRules": rules}
        pods = await trial.start("OnFailure", backoffLimit=5, recovery=recovery)
        failed = await trial.kubelet.fail(pods[trial.victim()], 3)
        assert "restarts" not in await _fails_because_of(trial, failed, exit_code=3)

    async def test_a_killed_replica_is_replaced_until_the_backoff_limit(
        self, trial: Trial, policy: str
    ) -> None:
        pods = await trial.start(policy, backoffLimit=1)
        victim = trial.victim()
        await trial.kubelet.fail(pods[victim], KILLED)
        after = await trial.replaced(*map(pods.pop, trial.restarted_with(victim)))
        assert uids(*pods.values()) < uids(*after.values())
        await trial.reaches("Running", restarts=1)
        await _fails_because_of(trial, await trial.kubelet.fail(after[victim], KILLED), KILLED)

    async def test_restarts_in_place_count_against_the_backoff_limit(self, trial: Trial) -> None:
        pods = await trial.start(self._allowed("Always", "OnFailure")[0], backoffLimit=2)
        victim = trial.victim()
        # The restart of a group is the operator's own, so it may use up the limit in full.
        for count in (1, 2) if trial.restart_group(victim) else (1,):
            await trial.kubelet.restart_container(pods[victim])
            if trial.restart_group(victim):
                pods = await trial.replaced(*(pods[each] for each in trial.restarted_with(victim)))
            await trial.reaches("Running", restarts=count)
        await trial.kubelet.restart_container(pods[victim])
        await trial.reaches("Failed")

    async def test_a_whole_job_restart_replaces_every_pod_for_one_retry(self, trial: Trial) -> None:
        pods = await trial.start("OnFailure", backoffLimit=1, recovery={"restartScope": "Job"})
        await trial.kubelet.fail(pods[trial.victim()], KILLED)
        after = await trial.replaced(*pods.values())
        await trial.reaches("Running", restarts=1, freeRestarts=None)
        failed = await trial.kubelet.fail(after[trial.victim()], KILLED)
        assert (await _fails_because_of(trial, failed, KILLED))["restarts"] == 1

    @pytest.mark.parametrize("scope", SCOPES)
    @pytest.mark.parametrize("disruption", ["eviction", "node shutdown"])
    async def test_a_disruption_costs_no_retry(
        self, trial: Trial, disruption: str, scope: str
    ) -> None:
        pods = await trial.start("OnFailure", backoffLimit=0, recovery={"restartScope": scope})
        victim, replicas = pods[trial.victim()], trial.restarted_with(trial.victim())
        if disruption == "eviction":
            await trial.kubelet.evict(victim)
        else:
            # The program answers SIGTERM by exiting with 0, though its work is not done.
            await trial.kubelet.shut_down(victim, exit_code=0)
            replicas = trial.rerun_with(trial.victim())
        lost = [pod for replica, pod in pods.items() if scope == "Job" or replica in replicas]
        after = await trial.replaced(*lost)
        assert uids(*pods.values()) - uids(*after.values()) == uids(*lost)
        status = await trial.reaches("Running", restarts=None, freeRestarts=1)
        assert status["lastFailure"]["pod"] == victim["metadata"]["name"]
        assert status["lastFailure"]["disrupted"]

    @pytest.mark.parametrize("scope", SCOPES)
    async def test_a_replica_never_sees_the_same_attempt_twice(
        self, trial: Trial, scope: str
    ) -> None:
        attempts = []

        async def note(pods: dict[Replica, Json]) -> dict[Replica, Json]:
            attempts.append(await trial.variable(pods[trial.victim()], "TRAINING_ATTEMPT"))
            return pods

        pods = await note(await trial.start("OnFailure", recovery={"restartScope": scope}))
        await trial.kubelet.fail(pods[trial.victim()], KILLED)
        lost = trial.restarted_with(trial.victim())
        await note(await trial.replaced(*(pods[each] for each in lost)))
        for _ in range(2):
            await _suspend(trial)
            await trial.set_policy(suspend=False)
            pods = await note(await trial.run())

        assert attempts[0] == "0"
        assert attempts == sorted(set(filter(None, attempts)), key=int)
        for replica, pod in pods.items():
            # Each restart group counts its own attempts.
            if scope == "Job" or trial.restart_group(replica) == trial.restart_group(lost[0]):
                assert await trial.variable(pod, "TRAINING_ATTEMPT") == attempts[-1]
        await trial.reaches("Running", restarts=1)

    async def test_a_job_whose_pods_do_not_start_in_time_fails(self, trial: Trial) -> None:
        await trial.create(trial.manifest("OnFailure", recovery={"startTimeoutSeconds": 1}))
        status = await trial.reaches("Failed")
        assert status["conditions"][-1]["reason"] == trial.failure_reason("StartTimeout")

    async def test_recovery_can_be_given_as_an_annotation(self, trial: Trial) -> None:
        await trial.create(_annotated(trial.manifest("OnFailure"), '{"restartScope": "Job"}'))
        pods = await trial.run()
        await trial.kubelet.fail(pods[trial.victim()], KILLED)
        await trial.replaced(*pods.values())
        await trial.reaches("Running", restarts=1)

    async def test_the_recovery_field_wins_over_the_annotation(self, trial: Trial) -> None:
        def rule(action: str) -> Json:
            return {"restartScope": "Job", "failureRules": [{"action": action, "exitCodes": [3]}]}

        manifest = trial.manifest("OnFailure", recovery=rule("RetryForFree"))
        await trial.create(_annotated(manifest, json.dumps(rule("FailJob"))))
        pods = await trial.run()
        await trial.kubelet.fail(pods[trial.victim()], 3)
        await trial.replaced(*pods.values())
        await trial.reaches("Running", restarts=None, freeRestarts=1)

    async def test_a_malformed_recovery_annotation_fails_the_job_and_is_named(
        self, trial: Trial
    ) -> None:
        await trial.create(_annotated(trial.manifest(), '{"restartScope": "Everything"}'))
        assert RECOVERY in (await trial.reaches("Failed"))["conditions"][-1]["message"]
        assert not await trial.children(PODS)

    async def test_a_quiet_job_fails_at_its_deadline(self, trial: Trial) -> None:
        await trial.create(trial.manifest(activeDeadlineSeconds=1))
        status = await trial.reaches("Failed")
        assert status["completionTime"] > status["startTime"]

    async def test_an_ended_job_is_deleted_after_its_time_to_live(self, trial: Trial) -> None:
        await trial.fail_for_good(ttlSecondsAfterFinished=0)

        async def deleted() -> bool:
            return not await trial.client.list(trial.resource, trial.namespace)

        await trial.until(deleted)

    async def test_a_suspended_job_has_no_pods_and_resumes_from_its_new_templates(
        self, trial: Trial
    ) -> None:
        await trial.create(trial.manifest(suspend=True))
        assert "startTime" not in await trial.reaches("Suspended")
        await trial.idle()
        assert not await trial.children(PODS)

        await trial.set_policy(suspend=False)
        await trial.run()
        assert holding(await _suspend(trial)) == trial.conditions_in("Suspended")

        await trial.resume_on({"pool": "spot"})
        for pod in (await trial.run()).values():
            assert pod["spec"]["nodeSelector"]["pool"] == "spot"
        await trial.reaches("Running", restarts=None)

    async def test_a_cancelled_job_gives_its_pods_time_to_save_and_blames_none(
        self, trial: Trial
    ) -> None:
        started = await trial.start("OnFailure", recovery={"restartScope": "Job"})
        pods = [await trial.kubelet.bind(pod) for pod in started.values()]
        services = (await trial.children(SERVICES)).keys()

        async def terminating() -> bool:
            found = [pod["metadata"] for pod in (await trial.children(PODS)).values()]
            return len(found) == len(pods) and all(
                m.get("deletionGracePeriodSeconds") for m in found
            )

        await trial.cancel()
        await trial.until(terminating)
        await trial.stop_operator()
        trial.start_operator()
        await trial.idle()
        assert (await trial.children(SERVICES)).keys() == services
        for pod in pods:
            await trial.kubelet.succeed(pod)  # It answers SIGTERM by exiting with 0.
            await trial.kubelet.finish_termination(pod)
        await trial.gone(PODS)
        status = await _is_cancelled(trial)
        assert [attempt["cause"] for attempt in status["attempts"]] == ["Cancelled"]

    async def test_a_suspended_job_is_cancelled_without_starting(self, trial: Trial) -> None:
        await trial.create(trial.manifest(suspend=True))
        await trial.reaches("Suspended")
        await trial.cancel()
        await _is_cancelled(trial)
        await trial.set_policy(suspend=False)  # A queue may admit it at that very moment.
        assert "attempts" not in await _is_cancelled(trial)
        assert not await trial.children(PODS)

    async def test_a_job_of_another_manager_is_left_alone(self, trial: Trial) -> None:
        await trial.create(trial.manifest(managedBy="kueue.x-k8s.io/multikueue"))
        await trial.idle()
        assert "status" not in await trial.read()
        assert not await trial.children(PODS)
        with pytest.raises(Invalid, match="managedBy"):
            await trial.set_policy(managedBy=None)

    async def test_a_gang_has_one_group_for_as_long_as_the_job_runs(self, trial: Trial) -> None:
        gangs = await trial.use_gangs()
        await trial.create(trial.manifest())

        async def can_fill() -> bool:
            # The scheduler starts no pod before the gang is full, so these are all there will be.
            await trial.idle()
            pending = await trial.children(PODS)
            groups = await trial.client.list(gangs, trial.namespace)
            sizes = {group["metadata"]["name"]: group["spec"]["minMember"] for group in groups}
            assert pending and sizes == {trial.name: trial.requested_gang_size() or len(pending)}
            return True

        async def released() -> bool:
            return not await trial.client.list(gangs, trial.namespace)

        await trial.until(can_fill)
        for pod in (await trial.run()).values():
            trial.check_gang_member(pod)
        assert not await released()
        await trial.finish()
        await trial.until(released)

    async def test_an_invalid_job_fails_naming_the_field(self, trial: Trial) -> None:
        manifest, field = trial.invalid_manifest()
        await trial.create(manifest)
        assert field in (await trial.reaches("Failed"))["conditions"][-1]["message"]
        assert not await trial.children(PODS)


def _annotated(manifest: Json, recovery: str) -> Json:
    manifest["metadata"]["annotations"] = {RECOVERY: recovery}
    return manifest


async def _suspend(trial: Trial) -> Json:
    """Suspends a running job, and returns its status once that counts no pod."""

    async def stopped() -> Json:
        status = await trial.reaches("Suspended")
        assert trial.none_active(status), status
        return status

    await trial.set_policy(suspend=True)
    await trial.gone(PODS)
    return await trial.until(stopped)


async def _is_cancelled(trial: Trial) -> Json:
    await trial.reaches("Failed")
    await trial.idle()
    status = await trial.reaches("Failed", lastFailure=None, restarts=None, freeRestarts=None)
    assert holding(status) == trial.conditions_in("Failed")
    assert status["conditions"][-1]["reason"] == "Cancelled"
    assert trial.none_active(status), status
    return status


async def _fails_because_of(trial: Trial, pod: Json, exit_code: int) -> Json:
    """The job fails, names the pod, and keeps it for its log. Returns the status."""
    await trial.reaches("Failed")
    await trial.idle()
    status = await trial.reaches("Failed")
    assert holding(status) == trial.conditions_in("Failed")
    assert "completionTime" in status
    assert status["lastFailure"]["pod"] == pod["metadata"]["name"]
    assert status["lastFailure"]["exitCode"] == exit_code
    assert uids(pod) <= uids(*(await trial.children(PODS)).values())
    return status
