"""Jobs of every kind say why they are not running, and go on when the cause is gone."""

import pytest

from tests.integration.controller.kinds import WORKER, event, pod_of, waits_for
from training_operator.kube.errors import Invalid
from training_operator.kube.resources import EVENTS, NAMESPACES, PODS, Resource
from training_operator.testing.trial import uids

QUOTAS = Resource("", "v1", "ResourceQuota", "resourcequotas")


async def test_a_quota_refusal_shows_in_the_servers_words_until_the_quota_is_raised(every_kind):
    async def scenario(trial):
        async def allow(pods):
            """Writes the status too, as the quota controller will, only later."""
            hard = {"hard": {"pods": pods}}
            where = QUOTAS, trial.namespace, "quota"
            await trial.client.patch(*where, {"spec": hard})
            await trial.client.patch(*where, {"status": hard}, subresource="status")

        quota = {"metadata": {"namespace": trial.namespace, "name": "quota"}}
        await trial.client.create(QUOTAS, quota | {"spec": {"hard": {"pods": "1"}}})
        await allow("1")
        await trial.create(trial.sample.manifest())
        await waits_for(trial, "QuotaExceeded", "exceeded quota: quota")
        assert (await event(trial, "QuotaExceeded"))["type"] == "Warning"
        await allow("10")
        await trial.run()
        await trial.reaches("Running", waiting=None)

    await every_kind(scenario, on_cluster=True)


async def test_an_admission_refusal_shows_until_the_policy_is_lifted(every_kind):
    async def scenario(trial):
        async def enforce(level):
            labels = {"pod-security.kubernetes.io/enforce": level}
            await trial.client.patch(
                NAMESPACES, "", trial.namespace, {"metadata": {"labels": labels}}
            )

        await enforce("baseline")
        manifest = trial.sample.manifest()
        # The first role alone, which for MPI over ssh is refused to the Job controller.
        first = trial.sample.replica_specs(manifest)[trial.sample.groups[0].key]
        first["template"]["spec"]["hostPID"] = True
        await trial.create(manifest)
        await waits_for(trial, "AdmissionRefused", "violates PodSecurity")
        await enforce("privileged")
        await trial.run()
        await trial.reaches("Running", waiting=None)

    await every_kind(scenario, on_cluster=True)


async def test_a_template_that_the_server_refuses_fails_the_job_in_its_words(every_kind):
    async def scenario(trial):
        manifest = trial.sample.manifest()
        container = trial.sample.replica_specs(manifest)["Worker"]["template"]["spec"][
            "containers"
        ][0]
        container["resources"] = {"requests": {"example.com/gpu": 1}}
        await trial.create(manifest)
        verdict = (await trial.reaches("Failed", failureCause="InvalidSpec"))["conditions"][-1]
        assert "Limit must be set" in verdict["message"]
        assert "Limit must be set" in (await event(trial, "FailedCreatePod"))["message"]
        await trial.gone(PODS)

    await every_kind(scenario, on_cluster=True)


async def test_a_pod_that_cannot_start_is_named_and_can_time_the_job_out(every_kind):
    async def scenario(trial):
        await trial.create(trial.sample.manifest())
        meta = (await pod_of(trial, WORKER))["metadata"]
        claim = 'persistentvolumeclaim "data" not found'
        unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        patch = {"status": {"conditions": [unscheduled | {"message": claim}]}}
        await trial.client.patch(PODS, trial.namespace, meta["name"], patch, subresource="status")
        await waits_for(trial, "Unschedulable", f"{meta['name']}: {claim}")

        patch = {"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}
        await trial.client.patch(PODS, trial.namespace, meta["name"], patch, subresource="status")
        await trial.reaches(waiting=None)
        mount = {
            "metadata": {"namespace": trial.namespace, "name": meta["name"] + ".1"},
            "involvedObject": {"kind": "Pod"} | {k: meta[k] for k in ("namespace", "name", "uid")},
            "reason": "FailedMount",
            "message": 'secret "token" not found',
        }
        await trial.client.create(EVENTS, mount)
        await waits_for(trial, "FailedMount", 'secret "token" not found')

        await trial.kubelet.wait_with(meta["name"], "ErrImagePull", "no such image")
        await waits_for(trial, "ImagePullBackOff", f"{meta['name']}: no such image")
        await trial.update(runPolicy={"recovery": {"startTimeoutSeconds": 1}})
        status = await trial.reaches("Failed", failureCause="StartTimeout", waiting=None)
        assert "no such image" in status["conditions"][-1]["message"]

    await every_kind(scenario)


async def test_a_name_that_another_object_holds_is_reported_and_never_taken_from_it(every_kind):
    async def scenario(trial):
        manifest = trial.sample.manifest()
        template = trial.sample.replica_specs(manifest)["Worker"]["template"]
        meta = {"namespace": trial.namespace, "name": "j-worker-1"}
        foreign = await trial.client.create(PODS, template | {"metadata": meta})
        await trial.create(manifest)
        await waits_for(trial, "NameTaken", "Pod j-worker-1")
        assert await trial.client.get(PODS, trial.namespace, "j-worker-1") == foreign
        await trial.client.delete(PODS, trial.namespace, "j-worker-1")
        assert not uids(foreign) & uids(*(await trial.run()).values())
        await trial.reaches("Running", waiting=None)

    await every_kind(scenario, on_cluster=True)


async def test_a_new_operator_does_not_take_back_a_refusal_that_still_holds(every_kind):
    async def scenario(trial):
        async def refusals():
            selector = "reason=ErrResourceExists"
            return len(await trial.client.list(EVENTS, trial.namespace, field_selector=selector))

        async def refused_again():
            return await refusals() > before

        manifest = trial.sample.manifest()
        template = trial.sample.replica_specs(manifest)["Worker"]["template"]
        meta = {"namespace": trial.namespace, "name": "j-worker-1"}
        await trial.client.create(PODS, template | {"metadata": meta})
        await trial.create(manifest)
        await waits_for(trial, "NameTaken")
        await event(trial, "ErrResourceExists")
        await trial.stop_operator()
        before, stored = await refusals(), await trial.read()
        trial.start_operator()
        await trial.until(refused_again)
        assert await trial.read() == stored

    await every_kind(scenario, only=lambda sample: sample.resource.kind == "PyTorchJob")


@pytest.mark.parametrize(("name", "workers"), [("n" * 60, 2), ("7up", 2), ("n" * 54, 11)])
async def test_a_name_that_no_host_can_have_is_refused_with_the_limit(every_kind, name, workers):
    async def scenario(trial):
        manifest = trial.sample.manifest() | {"metadata": {"name": name}}
        trial.sample.replica_specs(manifest)["Worker"]["replicas"] = workers
        try:
            await trial.create(manifest)
        except Invalid as error:
            message = str(error)
        else:
            message = (await trial.reaches("Failed"))["conditions"][-1]["message"]
            assert not await trial.children(PODS)
        assert "metadata.name" in message
        assert ("start with a letter" if name == "7up" else "63") in message

    # MPI over exec resolves no names.
    await every_kind(
        scenario,
        lambda s: s.framework.replica_services or s.resource.version != "v1",
        on_cluster=True,
    )


async def test_an_absurd_number_of_replicas_is_refused_on_submission(every_kind):
    async def scenario(trial):
        manifest = trial.sample.manifest()
        trial.sample.replica_specs(manifest)["Worker"]["replicas"] = 2_000_000_000
        with pytest.raises(Invalid, match="20000"):
            await trial.create(manifest)

    await every_kind(scenario, on_cluster=True)
