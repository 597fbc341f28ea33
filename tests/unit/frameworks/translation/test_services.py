"""One Service for a job: `runPolicy.services: PerJob`."""

import pytest

from tests.integration.controller.kinds import samples
from tests.support.trainjobs import within
from tests.support.world import World, pytorch
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.kube.resources import SERVICES
from training_operator.model.children import SERVICES_MODE, Child
from training_operator.operator import Settings, job_kinds
from training_operator.sandbox.node import network
from training_operator.webhooks.mirror import mirror

PODS = {"j-master-0", "j-worker-0", "j-worker-1"}


def sample_job(sample, **run_policy):
    return within("ns", sample.manifest(**run_policy))


def resolved_by(world, viewer):
    """Each name that resolves in a pod of the sandbox, with the pod that it leads to."""
    members = [network.PodAddress(name, pod) for name, pod in world.pods.items()]
    records = network.records(members, world.named("Service").values())
    hosts = network.hosts_file(network.PodAddress(viewer, world.pods[viewer]), records)
    return dict(line.split()[::-1] for line in hosts.splitlines())


@pytest.mark.parametrize("sample", samples()[:-2], ids=lambda sample: sample.resource.kind)
def test_every_pod_resolves_the_short_names_of_all_through_one_service(sample):
    job = sample_job(sample, services="PerJob")
    world = World(job, sample.framework).start()
    assert (list(world.named("Service")), world.state) == ([job["metadata"]["name"]], "Running")
    for viewer in world.pods:
        names = resolved_by(world, viewer)
        assert [names[pod] for pod in world.pods] == list(world.pods)


def test_tf_config_holds_names_that_resolve():
    world = World(sample_job(samples()[1], services="PerJob"), TensorFlow()).start()
    first, second = world.pods
    address = f"{second}.{world.job['metadata']['name']}.ns.svc"
    assert f'"{address}:2222"' in world.env(first)["TF_CONFIG"]
    assert resolved_by(world, first)[address] == second


@pytest.mark.parametrize("sample", samples()[-2:], ids=["exec", "ssh"])
def test_an_mpi_job_is_unchanged(sample):
    asked, usual = (
        World(sample_job(sample, **policy), sample.framework).start()
        for policy in ({"services": "PerJob"}, {})
    )
    assert (asked.pods, asked.named("Service")) == (usual.pods, usual.named("Service"))


def test_the_search_domain_ends_in_the_clusters_and_follows_the_users_own():
    world = World(pytorch(services="PerJob", pod={"dnsConfig": {"searches": ["corp"]}}))
    [world.kind] = job_kinds(Settings(kinds=["PyTorchJob"], cluster_domain="k8s.example"))
    searches = world.settle().pods["j-worker-0"]["spec"]["dnsConfig"]["searches"]
    assert searches == ["corp", "j.ns.svc.k8s.example"]


@pytest.mark.parametrize(("field", "services"), [(None, {"j"}), ("PerReplica", PODS)])
def test_the_annotation_counts_unless_the_field_is_set(field, services):
    job = pytorch(services=field)
    job["metadata"]["annotations"] = {SERVICES_MODE: "PerJob"}
    assert set(World(job).settle().named("Service")) == services


def test_the_field_is_mirrored_as_a_user_would_write_the_annotation():
    job = pytorch(services="PerJob")
    assert mirror(World(job).kind.own_fields, job, None) == {SERVICES_MODE: "PerJob"}


class WithOwnService(PyTorch):
    def objects(self, job, progress):
        yield Child(SERVICES, job.name, {"spec": {"ports": [{"port": 80}]}})


def test_what_cannot_work_is_refused_by_field():
    misspelt = pytorch()
    misspelt["metadata"]["annotations"] = {SERVICES_MODE: "perjob"}
    for world, words in (
        (World(misspelt), "services]: must be PerReplica or PerJob"),
        (World(pytorch(services="PerJob", pod={"subdomain": "x"})), "spec.subdomain: must not"),
        (World(pytorch(services="PerJob"), WithOwnService()), "services: cannot be PerJob"),
    ):
        assert (world.settle().state, world.pods) == ("Failed", {})
        assert words in world.status["conditions"][-1]["message"]


@pytest.mark.parametrize("status_stored", [True, False])
@pytest.mark.parametrize(("first", "then"), [("PerJob", None), (None, "PerJob")])
def test_a_job_that_has_started_keeps_its_way(first, then, status_stored):
    world = World(pytorch(services=first)).settle()
    services = set(world.named("Service"))
    if not status_stored:
        del world.job["status"]
    assert set(world.edit(services=then).named("Service")) == services
    assert world.edit(suspend=True).named("Service") == {}
    assert set(world.edit(suspend=False).named("Service")) == services
    assert ("subdomain" in world.pods["j-worker-0"]["spec"]) == (first == "PerJob")


@pytest.mark.parametrize(("first", "then"), [("PerJob", None), (None, "PerJob")])
def test_a_job_that_was_always_suspended_may_change_its_way(first, then):
    world = World(pytorch(services=first, suspend=True)).settle()
    world.edit(services=then, suspend=False)
    assert set(world.named("Service")) == ({"j"} if then else PODS)


@pytest.mark.parametrize(("policy", "left"), [("None", ["j"]), ("Running", ["j"]), ("All", [])])
def test_the_service_goes_with_the_last_pod(policy, left):
    world = World(pytorch(services="PerJob", cleanPodPolicy=policy)).start()
    assert world.exit("j-master-0", 0).settle().state == "Succeeded"
    assert list(world.named("Service")) == left


def test_roles_that_give_one_port_name_two_numbers_get_both():
    job = pytorch(services="PerJob")
    worker = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]
    worker["ports"] = [{"name": "pytorchjob-port", "containerPort": 1}]
    ports = World(job).settle().named("Service")["j"]["spec"]["ports"]
    assert {each["name"]: each["port"] for each in ports} == {"pytorchjob-port": 23456, "tcp-1": 1}


@pytest.mark.parametrize("probed", [False, True])
def test_names_wait_for_the_leads_init_containers_unless_a_probe_could_deadlock(probed):
    job = pytorch(services="PerJob")
    master, worker = (r["template"]["spec"] for r in job["spec"]["pytorchReplicaSpecs"].values())
    master["initContainers"] = [{"name": "download", "image": "i"}]
    if probed:
        worker["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 1}}
    spec = World(job).settle().named("Service")["j"]["spec"]
    assert spec.get("publishNotReadyAddresses", False) == probed
