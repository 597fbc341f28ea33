"""The manager may do far more than a job's author, and does none of it on the author's behalf."""

import json
import shlex

import pytest

from tests.integration.deploy import workloads
from tests.integration.deploy.installation import HOME, NAME, SECRET
from tests.integration.deploy.workloads import CLAIM, ELASTIC, Workspace, mpi, pytorch
from tests.support.trainjobs import pod_patch, replicated, runtime, train_job
from training_operator.backends.jobset_spec import NAME_LABEL
from training_operator.backends.workload import COSCHEDULING
from training_operator.kube import resources as kinds
from training_operator.kube.errors import ApiError
from training_operator.model.children import JOB_NAME, OPERATOR_NAME
from training_operator.model.origin import ENDED
from training_operator.testing.waiting import eventually

POD = {"containers": [{"name": "main", "image": "none"}]}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "other"}
BODIES = {
    kinds.AUTOSCALERS: {"spec": {"maxReplicas": 1, "scaleTargetRef": TARGET}},
    kinds.BATCH_JOBS: {
        "spec": {"suspend": True, "template": {"spec": POD | {"restartPolicy": "Never"}}}
    },
    kinds.CLAIMS: {"spec": CLAIM},
    kinds.CONFIG_MAPS: {"data": {"runtime": "private"}},
    kinds.PODS: {"spec": POD},
    kinds.ROLE_BINDINGS: {"roleRef": {"kind": "ClusterRole", "name": "view"}},
    kinds.ROLES: {"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]},
    kinds.SECRETS: {"stringData": {"password": "private"}},
    kinds.SERVICES: {"spec": {"clusterIP": "None"}},
}

# A job, and an object that it needs under its own name plus a suffix.
NEEDS = [
    (pytorch, kinds.PODS, "-worker-0"),
    (pytorch, kinds.SERVICES, "-worker-0"),
    (pytorch, COSCHEDULING.resource, ""),
    (lambda name: pytorch(name, elasticPolicy=ELASTIC), kinds.AUTOSCALERS, ""),
    (lambda name: mpi(name, "v1"), kinds.PODS, "-worker-0"),
    (lambda name: mpi(name, "v1"), kinds.CONFIG_MAPS, "-config"),
    (lambda name: mpi(name, "v1"), kinds.SERVICE_ACCOUNTS, "-launcher"),
    (lambda name: mpi(name, "v1"), kinds.ROLES, "-launcher"),
    (lambda name: mpi(name, "v1"), kinds.ROLE_BINDINGS, "-launcher"),
    (lambda name: mpi(name, "v2beta1"), kinds.SECRETS, "-ssh"),
    (lambda name: mpi(name, "v2beta1"), kinds.SERVICES, ""),
    (lambda name: mpi(name, "v2beta1"), kinds.BATCH_JOBS, "-launcher"),
    (lambda name: train_job(name, "mpi"), kinds.SECRETS, "-mpi-ssh-auth"),
    (lambda name: train_job(name, "mpi"), kinds.CONFIG_MAPS, "-mpi-hostfile"),
    (lambda name: train_job(name, "torch"), kinds.CONFIG_MAPS, "-runtime-snapshot"),
    (lambda name: train_job(name, "torch"), kinds.CONFIG_MAPS, "-tls-config"),
    (lambda name: train_job(name, "torch"), kinds.SERVICES, ""),
    (lambda name: train_job(name, "torch"), kinds.BATCH_JOBS, "-node-0"),
    (lambda name: train_job(name, "torch"), kinds.CLAIMS, ""),
]


async def plant(space, resource, job, suffix, disguised):
    """Somebody else's object. In disguise it has the job's labels, and so is in the caches."""
    name = job["metadata"]["name"]
    controller = "trainjob-controller" if job["kind"] == "TrainJob" else None
    labels = {OPERATOR_NAME: controller or f"{job['kind'].lower()}-controller", JOB_NAME: name}
    metadata = {
        "namespace": space.namespace,
        "name": f"data-{name}" if resource == kinds.CLAIMS else name + suffix,
        "labels": labels | {NAME_LABEL: name} if disguised else {},
    }
    head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
    await space.client.create(resource, head | BODIES.get(resource, {}))
    return resource, metadata["name"]


async def test_a_job_neither_uses_nor_changes_what_holds_a_name_it_needs(
    standalone, client, namespace
):
    space, cases = Workspace(client, namespace), []
    for disguised in (False, True):
        for make, resource, suffix in NEEDS:
            job = make(f"job{len(cases)}")
            cases.append((job, await plant(space, resource, job, suffix, disguised)))
    foreign = {(resource.plural, name) for _, (resource, name) in cases}

    async with standalone.manager("--gang-scheduler-name=scheduler-plugins") as manager:
        await space.create(*workloads.runtimes(), *(job for job, _ in cases))
        for job, (resource, name) in cases:
            assert f"{resource.kind} {name} " in await space.waits(job, "NameTaken")
        # Suspending is when the manager removes what a job has.
        for job, _ in cases:
            on = {"suspend": True}
            await space.edit(job, spec=on if job["kind"] == "TrainJob" else {"runPolicy": on})
        for job, _ in cases:
            await eventually(lambda job=job: is_suspended(space, job))

    requests = manager.proxy.requests
    aimed = [request for request in requests if (request.resource, request.name) in foreign]
    assert {request.verb for request in aimed} == {"get"}
    secrets = [r for r in manager.proxy.log(resource="secrets") if r.namespace != HOME]
    for request in aimed + secrets:
        assert "as=PartialObjectMetadata" in request.headers["Accept"], request.path
    written = [r.json() for r in requests if r.verb in ("create", "patch") and r.status != 409]
    assert foreign.isdisjoint(references(written))


async def is_suspended(space, job):
    conditions = (await space.status(job)).get("conditions", ())
    return any((each["type"], each["status"]) == ("Suspended", "True") for each in conditions)


def references(value):
    """What these bodies mount, run as, bind, or allow an exec into."""
    if isinstance(value, dict):
        for key, plural in {
            "secretName": "secrets",
            "claimName": "persistentvolumeclaims",
            "serviceAccountName": "serviceaccounts",
        }.items():
            yield plural, value.get(key)
        yield "configmaps", value.get("configMap", {}).get("name")
        yield "roles", value.get("roleRef", {}).get("name")
        yield from (("serviceaccounts", each["name"]) for each in value.get("subjects", ()))
        yield from (("pods", name) for name in value.get("resourceNames", ()))
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from references(each)


async def test_a_job_reaches_into_no_other_namespace(standalone, client, namespace):
    space, other = Workspace(client, namespace), Workspace(client, "kube-public")
    stray = {"namespace": other.namespace, "name": "stray"}
    node = replicated()
    node["template"]["metadata"] |= stray
    node["template"]["spec"]["template"]["metadata"] = stray
    patch = pod_patch()
    patch["trainingRuntimeSpec"]["template"]["metadata"] = stray
    misplaced_claim = workloads.claiming_runtime("claim", {"namespace": other.namespace}, "Retain")
    # Its author can keep a runtime from the webhook.
    misplaced_claim["metadata"]["labels"] = {"trainer.kubeflow.org/webhook-validation": "disabled"}
    runtimes = [runtime(node, name="stray", metadata=stray), misplaced_claim]
    jobs = [
        pytorch("pytorch", metadata=stray),
        mpi("exec", "v1", metadata=stray),
        mpi("ssh", "v2beta1", metadata=stray),
        train_job("patched", "stray", runtimePatches=[patch]),
    ]
    path = f"../../{other.namespace}/serviceaccounts/default"

    async with standalone.manager() as manager:
        await space.create(*runtimes, *jobs)
        await space.run(*jobs)
        await other.create(runtime(name="private"))
        for name in ("private", f"{other.namespace}/private", "claim"):
            with pytest.raises(ApiError, match="runtimeRef"):
                await space.create(train_job("borrower", name))
        await space.create(traveller := mpi("path", "v1", pod={"serviceAccountName": path}))
        await eventually(lambda: mentions(space, traveller, path))

    assert {request.namespace for request in manager.proxy.requests} == {"", HOME, namespace}
    writes = [request for request in manager.proxy.requests if request.verb == "create"]
    subjects = [each for request in writes for each in request.json().get("subjects", ())]
    assert {subject["namespace"] for subject in subjects} == {namespace}
    assert await client.list(kinds.PODS, other.namespace) == []


async def mentions(space, job, text):
    return text in json.dumps(await space.status(job))


async def test_no_job_gets_the_managers_rights_and_a_restored_one_waits(standalone, client):
    home = Workspace(client, HOME)
    reads = {"name": "pytorch", "image": "none", "envFrom": [{"secretRef": {"name": SECRET}}]}
    projected = {"name": "keys", "projected": {"sources": [{"secret": {"name": SECRET}}]}}
    refused = [
        pytorch("account", pod={"serviceAccountName": NAME}),
        pytorch("variables", pod={"containers": [reads]}),
        mpi("volume", "v1", pod={"volumes": [projected]}),
        runtime(replicated(pod={"serviceAccount": NAME})),
        train_job("patch", runtimePatches=[pod_patch(serviceAccountName=NAME)]),
    ]
    # This runtime passes no webhook, as every job does in an install that has none.
    unchecked = runtime(replicated(pod={"serviceAccountName": NAME}), name="unchecked")
    unchecked["metadata"]["labels"] = {"trainer.kubeflow.org/webhook-validation": "disabled"}

    async with standalone.manager():
        for manifest in refused:
            with pytest.raises(ApiError, match="is the manager's"):
                await home.create(manifest)
        _, job = await home.create(unchecked, train_job("borrower", "unchecked"))
        assert "the manager's service account" in await home.waits(job, "InvalidSpec")
        assert await client.list(kinds.BATCH_JOBS, HOME) == []

        # Another job may run there. It also serves to try a restore, which needs a whole manager.
        await restore_after_its_end(standalone, home, pytorch("own"))
    standalone.kubectl("delete", "trainingruntime/unchecked", f"--namespace={HOME}")


async def restore_after_its_end(installation, space, job):
    async def marked():
        stored = await space.get(job)
        return ENDED in stored["metadata"].get("annotations", {}) and stored

    await space.finish(*await space.create(job))
    backup = await eventually(marked)
    installation.kubectl("delete", "--cascade=foreground", objects=[backup])
    # Velero keeps the name, the labels and the annotations, and adds two labels.
    labels = {"velero.io/backup-name": "nightly", "velero.io/restore-name": "nightly-1"}
    metadata = {key: backup["metadata"][key] for key in ("name", "annotations")}
    await space.create(job | {"metadata": metadata | {"labels": labels}, "spec": backup["spec"]})

    message = await space.waits(job, "Restored")

    assert await space.client.list(kinds.PODS, space.namespace) == []
    for command in message.partition("again: ")[2].split(" && "):
        installation.kubectl(*shlex.split(command)[1:])
    await space.finish(job)
