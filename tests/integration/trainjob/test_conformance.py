"""A TrainJob passes the tests that the v1 kinds pass, with JobSet and without.

The CRDs of JobSet and of PodGroups change how jobs run, so each class has its own control plane.
"""

import pytest

from tests.integration.controller.test_repairs import loses_label_and_runs_on
from tests.support.jobset_controller import JOBSETS, jobset_controller
from tests.support.trainjob_trial import COSCHEDULING_GROUPS, VOLCANO_GROUPS, TrainJobTrial
from tests.support.trainjobs import crd_without_schema
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.life_cycle import KILLED, SCOPES, LifeCycleTests
from training_operator.trainjob.api.crds import crds


class TrainJobTests(LifeCycleTests):
    """Adds what only a TrainJob has."""

    def _allowed(self, *restart_policies):
        return [each for each in restart_policies if each != "ExitCode"]

    @pytest.fixture(scope="class")
    @classmethod
    def control_plane(cls, tmp_path_factory):
        installed = [*crds(), *map(crd_without_schema, cls.neighbours)]
        with ControlPlane(tmp_path_factory.mktemp("trainjobs"), crds=installed) as plane:
            yield plane

    async def test_the_limit_and_the_time_to_live_can_be_annotations(self, trial):
        manifest = trial.manifest("OnFailure")
        manifest["metadata"]["annotations"] = {
            "training.kubeflow.org/backoff-limit": "0",
            "training.kubeflow.org/ttl-seconds-after-finished": "0",
        }
        await trial.create(manifest)
        await trial.kubelet.fail((await trial.run())[trial.victim()], KILLED)

        async def deleted():
            return not await trial.client.list(trial.resource, trial.namespace)

        await trial.until(deleted)

    async def test_a_runtime_gives_the_settings_that_a_job_leaves_out(self, trial):
        trial.runtime_spec = {"recovery": {"restartScope": "Job"}, "backoffLimit": 0}
        pods = await trial.start("OnFailure", backoffLimit=1, recovery={"startTimeoutSeconds": 600})
        await trial.kubelet.fail(pods[trial.victim()], KILLED)
        await trial.replaced(*pods.values())
        await trial.reaches("Running", restarts=1)

    async def test_a_runtimes_agent_that_cannot_start_is_skipped_for_free(self, trial):
        trial.runtime_spec = {"recovery": {"restartScope": "Job", "agent": {}}, "backoffLimit": 0}
        manifest = trial.manifest("OnFailure")
        manifest["spec"]["trainer"]["command"] = ["train"]
        await trial.create(manifest)
        pods = await trial.run()
        message = 'exec: "python3": executable file not found in $PATH'
        await trial.kubelet.fail(pods[trial.victim()], 128, "StartError", message)

        await trial.replaced(*pods.values())

        status = await trial.reaches("Running")
        assert message in status["skippedAgent"] and "restarts" not in status
        assert (await trial.pods())[trial.victim()]["spec"]["containers"][0]["command"] == ["train"]

    @pytest.mark.parametrize("scope", SCOPES)
    async def test_a_job_that_fails_stops_every_pod_but_the_one_that_failed(self, trial, scope):
        recovery = {"restartScope": scope}
        failed = await trial.fail_for_good("OnFailure", backoffLimit=0, recovery=recovery)
        await trial.reaches("Failed")
        await trial.gone(PODS, but={failed["metadata"]["name"]})

    async def test_no_pod_is_made_until_volcano_admits_the_gang(self, trial):
        trial.runtime_spec = {"podGroupPolicy": {"volcano": {}}}
        await trial.create(trial.manifest())

        async def waits():
            return (await trial.reaches()).get("waiting", {}).get("reason") == "GangNotAdmitted"

        await trial.until(waits)
        await trial.idle()
        assert all(job["spec"]["suspend"] for job in (await trial.children(BATCH_JOBS)).values())
        assert not await trial.children(PODS)

        where, admitted = (trial.namespace, trial.name), {"status": {"phase": "Inqueue"}}
        await trial.client.patch(VOLCANO_GROUPS, *where, admitted, subresource="status")
        await trial.run()
        await trial.reaches("Running", waiting=None)


class TestBuiltIn(TrainJobTests):
    neighbours = (COSCHEDULING_GROUPS, VOLCANO_GROUPS)

    @pytest.fixture
    async def trial(self, client, namespace):
        trial = TrainJobTrial(client, namespace, "BuiltIn")
        yield trial
        await trial.stop_operator()


class TestOnJobSet(TrainJobTests):
    neighbours = (COSCHEDULING_GROUPS, VOLCANO_GROUPS, JOBSETS)

    @pytest.fixture
    async def jobsets(self, client, namespace):
        async with jobset_controller(client, namespace):
            yield

    @pytest.fixture
    async def trial(self, client, namespace, jobsets):
        trial = TrainJobTrial(client, namespace, "JobSet")
        yield trial
        await trial.stop_operator()

    async def test_a_healthy_pod_gets_its_label_back(self, trial):
        await loses_label_and_runs_on(trial, operator_down=False)

    async def test_a_rule_that_jobset_cannot_express_is_refused_by_name(self, trial):
        rules = [{"action": "FailJob", "reasons": ["OOMKilled"]}]
        recovery = {"restartScope": "Job", "failureRules": rules}
        await trial.create(trial.manifest("OnFailure", recovery=recovery))
        message = (await trial.reaches("Failed"))["conditions"][-1]["message"]
        assert "failureRules[0].reasons" in message
        assert not await trial.client.list(JOBSETS, trial.namespace)
