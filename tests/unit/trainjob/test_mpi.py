"""What the launcher and the workers of an MPI TrainJob get."""

import pytest

from tests.support.trainjobs import (
    World,
    after,
    env_of,
    mpi_runtime,
    pod_of,
    replicated,
    runtime,
    train_job,
    within,
)
from tests.unit.trainjob.test_admission import job_hook

SSHD = {"command": ["sshd"], "args": ["-De"]}
GPUS = {"limits": {"nvidia.com/gpu": 4}}


def blueprint(node_step=None, launcher_step="trainer", *, pod=None, launcher=None, **policy):
    return runtime(
        replicated("node", node_step, container=SSHD, pod=pod),
        replicated("launcher", launcher_step, container=launcher, pod=pod),
        policy={"mpi": policy},
    )


def merged(template, **trainer):
    """The world, its worker job and its launcher job."""
    world = World(train_job(trainer=trainer), template, jobset=True)
    jobs = {job["name"]: job for job in world.all("JobSet")["t"]["spec"]["replicatedJobs"]}
    return world, jobs["node"], jobs["launcher"]


def main(job):
    return pod_of(job)["containers"][0]


def warnings(template, **trainer):
    hook, job = job_hook(template), within("ns", train_job(trainer=trainer))
    assert hook.validate(job, None) == []
    return hook.warnings(job, None)


@pytest.mark.parametrize("as_node", [True, False])
@pytest.mark.parametrize("node_step", [None, "trainer"])
def test_workers_get_the_image_and_the_variables_and_keep_sshd(as_node, node_step):
    env = [{"name": "A", "value": "1"}]
    template = blueprint(node_step, runLauncherAsNode=as_node)
    _, workers, launcher = merged(template, numNodes=3, image="mine", command=["mpirun"], env=env)
    assert [(main(j)["image"], env_of(j)["A"]) for j in (workers, launcher)] == [("mine", "1")] * 2
    assert {key: main(workers)[key] for key in SSHD} == SSHD
    assert main(launcher)["command"] == ["mpirun"]


@pytest.mark.parametrize("as_node", [True, False])
def test_only_pods_that_run_ranks_get_a_nodes_resources(as_node):
    template = blueprint(runLauncherAsNode=as_node)
    world, workers, launcher = merged(template, numNodes=2, resourcesPerNode=GPUS)
    assert main(workers)["resources"] == GPUS
    assert main(launcher).get("resources") == (GPUS if as_node else None)
    assert world.all("ConfigMap")["t-mpi-hostfile"]["data"]["hostfile"].count("slots=4") == 2


def test_mpirun_passes_on_the_variables_that_are_alike_in_every_pod():
    env = [
        {"name": "A", "value": "1"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        {"name": "URL", "value": "http://$(IP)"},
        {"name": "B --mca x,*", "value": "1"},
    ]
    _, workers, launcher = merged(mpi_runtime(), numNodes=2, env=env)
    for job in (workers, launcher):
        annotations = job["template"]["spec"]["template"]["metadata"]["annotations"]
        assert annotations["training.kubeflow.org/mpi-exports"] == "-x A\n-x TOKEN\n"
    assert env_of(launcher)["PMIX_MCA_pmdl_ompi_include_envars"] == "OMPI_*,A,TOKEN"


def test_a_job_that_lists_its_own_exports_gets_no_second_list():
    env = [{"name": "A", "value": "1"}]
    for trainer in [
        {"env": [*env, {"name": "OMPI_MCA_mca_base_env_list", "value": "A"}]},
        {"env": env, "command": ["mpirun", "--mca", "mca_base_env_list", "A"]},
    ]:
        _, _, launcher = merged(mpi_runtime(), **trainer)
        assert "OMPI_MCA_mca_base_envar_file_prefix" not in env_of(launcher)


def test_a_job_or_a_runtime_may_bring_its_own_settings_for_open_mpi_5():
    own = {"env": [{"name": "PRTE_MCA_plm_ssh_args", "value": "-p 2222"}]}
    for template, trainer in [(blueprint(launcher=own), {}), (blueprint(), own)]:
        env = env_of(merged(template, **trainer)[2])
        assert env["PRTE_MCA_plm_ssh_args"] == "-p 2222"
        assert env["PRTE_MCA_prte_default_hostfile"] == "/etc/mpi/hostfile"


@pytest.mark.parametrize(
    ("directory", "context", "mode"),
    [
        ("/root/.ssh", {}, 0o600),
        ("/tmp/ssh", {"runAsUser": 0}, 0o600),
        ("/home/me/.ssh", {}, 0o644),
        ("/root/.ssh", {"runAsUser": 1000}, 0o644),
        ("/home/me/.ssh", {"runAsUser": 1000, "fsGroup": 1000}, 0o640),
    ],
)
def test_the_private_key_has_a_mode_that_its_user_can_use(directory, context, mode):
    template = blueprint(pod={"securityContext": context}, sshAuthMountPath=directory)
    for job in merged(template)[1:]:
        [keys] = [each["secret"] for each in pod_of(job)["volumes"] if "secret" in each]
        assert {item["path"]: item["mode"] for item in keys["items"]}["id_rsa"] == mode
    assert warnings(template) == []


def test_root_with_an_fs_group_gets_a_copy_of_the_key():
    template = blueprint(pod={"securityContext": {"fsGroup": 1}})
    for job in merged(template)[1:]:
        mounts = {each["mountPath"]: each["name"] for each in main(job)["volumeMounts"]}
        copier = pod_of(job)["initContainers"][0]
        assert [m["name"] for m in copier["volumeMounts"]] == ["mpi-ssh-auth", mounts["/root/.ssh"]]
    assert warnings(template) == []


@pytest.mark.parametrize(
    ("limits", "slots"),
    [({"google.com/tpu": 4}, 4), ({"aliyun.com/gpu-mem": 16}, 1), ({"rdma/hca": 2}, 1)],
)
def test_a_host_has_a_slot_for_each_device_of_any_kind(limits, slots):
    launcher = merged(blueprint(), resourcesPerNode={"limits": limits})[2]
    assert env_of(launcher)["OMPI_MCA_orte_set_default_slots"] == str(slots)


def test_a_launcher_waits_for_the_workers_names_unless_the_runtime_orders_them():
    workers_last = runtime(
        replicated("launcher"),
        replicated("node", None, dependsOn=after("launcher", "Ready")),
        policy={"mpi": {}},
    )
    workers_first = runtime(
        replicated("node", None),
        replicated("launcher", dependsOn=after("node", "Ready")),
        policy={"mpi": {}},
    )
    for template in (workers_first, workers_last):
        assert "initContainers" not in pod_of(merged(template, numNodes=2)[2])
    [helper] = pod_of(merged(blueprint(), image="mine")[2])["initContainers"]
    assert (helper["name"], helper["image"]) == ("wait-for-workers", "mine")


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_launcher_that_is_a_host_waits_for_its_own_name(nodes):
    template = runtime(
        replicated("node", None),
        replicated("launcher", dependsOn=after("node", "Ready")),
        policy={"mpi": {"runLauncherAsNode": True}},
    )
    [helper] = pod_of(merged(template, numNodes=nodes)[2])["initContainers"]
    assert helper["args"][1] == ""


def test_a_launcher_does_not_wait_for_its_own_name_if_that_needs_it_to_be_ready():
    template = blueprint(runLauncherAsNode=True)
    template["spec"]["template"]["spec"]["network"] = {"publishNotReadyAddresses": False}
    [helper] = pod_of(merged(template, numNodes=2)[2])["initContainers"]
    assert helper["args"][1] == "t-launcher-0-0.t"


def test_a_runtime_without_step_labels_is_sized_and_says_what_has_no_effect():
    template = blueprint(launcher_step=None)
    assert warnings(template, numNodes=3) == []
    world, _, _ = merged(template, numNodes=3)
    assert world.all("ConfigMap")["t-mpi-hostfile"]["data"]["hostfile"].count("t-node-0-") == 3
    job = within("ns", train_job(trainer={"numNodes": 3, "command": ["mpirun"]}))
    assert [error.path for error in job_hook(template).validate(job, None)] == [
        "spec.trainer.command"
    ]


@pytest.mark.parametrize(("host_network", "full_names"), [(False, "false"), (True, "true")])
def test_open_mpi_5_compares_full_names_only_on_the_hosts_network(host_network, full_names):
    env = env_of(merged(blueprint(pod={"hostNetwork": host_network}, runLauncherAsNode=True))[2])
    assert env["PRTE_MCA_prte_keep_fqdn_hostnames"] == full_names
    assert ("PRTE_MCA_prte_do_not_resolve" in env) == host_network
