import os
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.world import World, configured
from tests.unit.frameworks.samples import loaded, manifest, progress
from training_operator.frameworks.mpi.plugin import MPI
from training_operator.frameworks.openmpi import WAIT_FOR_NAMES
from training_operator.kube import templates
from training_operator.model.job import Replica
from training_operator.model.schedulers import gang_scheduler
from training_operator.model.status import Failure

ROLES = {"Launcher": 1, "Worker": 2}
SSH = {"sshAuthMountPath": "/root/.ssh"}
LAUNCHER, WORKER = Replica("Launcher", 0), Replica("Worker", 0)


def mpi(roles=ROLES, plugin=None, **fields):
    result = loaded(plugin or MPI(), roles, **fields)
    assert result.errors == []
    return result.framework, result.job


def bodies(variant, job, **states):
    return {child.resource.kind: child.body for child in variant.objects(job, progress(**states))}


def pod(variant, job, replica):
    result = templates.copy(job.groups[replica.role].template) | {"metadata": {"labels": {}}}
    variant.customize(job, replica, result)
    return result


def with_spec(**spec):
    return {"template": {"spec": {"containers": [{"name": "mpi", "image": "train"}], **spec}}}


def shell(script, *arguments, path=""):
    env = {"PATH": f"{path}:{os.defpath}"}
    return subprocess.check_output(["sh", "-c", script, "sh", *arguments], text=True, env=env)


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("fields", "line", "variable"),
    [
        ({}, "j-worker-1 slots=3", "OMPI_MCA_orte_default_hostfile"),
        ({}, "j-worker-1 slots=3", "PRTE_MCA_prte_default_hostfile"),
        (SSH, "j-worker-1.j.ns.svc slots=3", "PRTE_MCA_prte_default_hostfile"),
        ({"mpiDistribution": "IntelMPI"}, "j-worker-1:3", "I_MPI_HYDRA_HOST_FILE"),
        ({"mpiDistribution": "MPICH"}, "j-worker-1:3", "HYDRA_HOST_FILE"),
        (SSH, "j-worker-1.j.ns.svc slots=3", "OMPI_MCA_orte_default_hostfile"),
        (SSH | {"mpiImplementation": "Intel"}, "j-worker-1.j.ns.svc:3", "I_MPI_HYDRA_HOST_FILE"),
        (SSH | {"mpiImplementation": "MPICH"}, "j-worker-1.j.ns.svc:3", "HYDRA_HOST_FILE"),
    ],
)
def test_each_mpi_finds_a_host_file_in_its_own_format(fields, line, variable):
    variant, job = mpi(slotsPerWorker=3, **fields)
    assert bodies(variant, job)["ConfigMap"]["data"]["hostfile"].splitlines()[1:] == [line]
    assert variant.env(job, LAUNCHER)[variable] == "/etc/mpi/hostfile"


def test_host_discovery_prints_only_running_workers():
    variant, job = mpi({"Launcher": 1, "Worker": 12})
    files = bodies(variant, job, running={"Worker": {2, 10}})["ConfigMap"]["data"]
    assert shell(files["discover_hosts.sh"]) == "j-worker-10:1\nj-worker-2:1\n"


def test_the_cluster_domain_reaches_host_names_and_dns_search_as_text():
    variant, job = mpi(plugin=configured(MPI(), cluster_domain="a;$(b)"), **SSH)
    files = bodies(variant, job, running={"Worker": {0}})["ConfigMap"]["data"]
    assert shell(files["discover_hosts.sh"]) == "j-worker-0.j.ns.svc.a;$(b)\n"
    assert pod(variant, job, WORKER)["spec"]["dnsConfig"] == {"searches": ["j.ns.svc.a;$(b)"]}


def test_kubexec_joins_its_words_and_keeps_the_container_name_as_text(tmp_path):
    name = "a'; echo $HOME"
    worker = {"replicas": 1} | with_spec(containers=[{"name": name, "image": "train"}])
    variant, job = mpi({"Launcher": 1, "Worker": worker}, mainContainer=name)
    program(tmp_path / "kubectl", 'printf "%s\\n" "$@"')
    script = bodies(variant, job)["ConfigMap"]["data"]["kubexec.sh"]
    said = shell(script.replace("/opt/kube", str(tmp_path)), "j-worker-0", "orted", "-x", "'a b'")
    expected = ["exec", "j-worker-0", "--container", name, "--", "/bin/sh", "-c", "orted -x 'a b'"]
    assert said.splitlines() == expected


def test_kubexec_names_the_templates_container_since_admission_may_put_another_first():
    containers = [{"name": name, "image": "train"} for name in ("trainer", "logger")]
    variant, job = mpi(
        {"Launcher": 1, "Worker": {"replicas": 1} | with_spec(containers=containers)}
    )
    assert " --container trainer -- " in bodies(variant, job)["ConfigMap"]["data"]["kubexec.sh"]


@pytest.mark.parametrize(("limit", "waits"), [(300, 3), (4, 2)])
def test_an_ssh_launcher_waits_for_the_workers_names_but_not_for_ever(tmp_path, limit, waits):
    (tmp_path / "hostfile").write_text("self slots=1\nearly:1\nlate slots=1\n")
    program(tmp_path / "sleep", f"echo >> {tmp_path}/slept")
    program(tmp_path / "getent", f'[ "$2" = early ] || [ "$(wc -l < {tmp_path}/slept)" -ge 3 ]')
    (tmp_path / "slept").touch()
    said = shell(WAIT_FOR_NAMES, str(tmp_path / "hostfile"), "self", str(limit), path=tmp_path)
    assert said == "waiting for late to resolve\n" * waits


@pytest.mark.parametrize("is_host", [False, True])
def test_a_launcher_created_after_its_workers_waits_only_if_it_is_a_host(is_host):
    fields = {"launcherCreationPolicy": "WaitForWorkersReady", "runLauncherAsWorker": is_host}
    variant, job = mpi(**SSH, **fields)
    helpers = pod(variant, job, LAUNCHER)["spec"].get("initContainers", [])
    assert [helper["args"][1] for helper in helpers] == [""] * is_host


def test_the_launcher_may_exec_only_into_workers_that_the_job_has_while_it_runs():
    variant, job = mpi()
    _, rule = bodies(variant, job, created={"Worker": {1}})["Role"]["rules"]
    assert (rule["resources"], rule["resourceNames"]) == (["pods/exec"], ["j-worker-1"])
    assert bodies(variant, job)["Role"]["rules"] == []
    ended = replace(job, active=False)
    assert bodies(variant, ended, created={"Worker": {0, 1}})["Role"]["rules"] == []


def test_the_older_fields_count_only_where_the_run_policy_is_silent():
    older = {"cleanPodPolicy": "All", "backoffLimit": 4, "activeDeadlineSeconds": 9}
    _, job = mpi(**older, runPolicy={"backoffLimit": 0})
    policy = job.spec.run_policy
    assert (policy.clean_pod_policy, policy.backoff_limit) == ("All", 0)
    assert policy.active_deadline_seconds == 9
    assert job.groups["Launcher"].restart_policy == "OnFailure"


@pytest.mark.parametrize(
    ("roles", "fields", "path"),
    [
        ({"Worker": 1}, {}, "spec.mpiReplicaSpecs[Launcher]"),
        ({"Launcher": 2}, SSH, "spec.mpiReplicaSpecs[Launcher].replicas"),
        ({"Launcher": 1, "Worker": {}}, SSH, "spec.mpiReplicaSpecs[Worker].replicas"),
        (
            {"Launcher": {"restartPolicy": "Always"}},
            SSH,
            "spec.mpiReplicaSpecs[Launcher].restartPolicy",
        ),
        (ROLES, SSH | {"name": "1j"}, "metadata.name"),
        (ROLES, SSH | {"name": "j" * 55}, "metadata.name"),
        (ROLES, {"mainContainer": "other"}, "spec.mainContainer"),
    ],
)
def test_an_invalid_job_is_refused_by_the_field_at_fault(roles, fields, path):
    assert [error.path for error in loaded(MPI(), roles, **fields).errors] == [path]


@pytest.mark.parametrize(
    ("roles", "fields", "word"),
    [
        (ROLES, {"runLauncherAsWorker": True}, "spec.runLauncherAsWorker"),
        (ROLES, SSH | {"cleanPodPolicy": "All"}, "spec.cleanPodPolicy"),
        ({"Launcher": with_spec(serviceAccountName="default")}, {}, "serviceAccountName"),
    ],
)
def test_a_field_that_will_not_do_what_it_seems_to_draws_a_warning(roles, fields, word):
    variant, job = mpi(roles, **fields)
    (warning,) = variant.warnings(job)
    assert word in warning


@pytest.mark.parametrize(
    ("reason", "tolerated"), [("Error", True), ("Evicted", False), ("TerminationByKubelet", False)]
)
def test_over_ssh_only_an_evicted_worker_fails_the_job(reason, tolerated):
    variant, job = mpi(**SSH)
    failure = Failure(pod="j-worker-0", reason=reason, time=datetime.now(UTC))
    assert variant.tolerates(job, WORKER, failure) == tolerated


def test_root_with_an_fs_group_gets_a_key_that_only_root_can_read(tmp_path):
    shared = with_spec(securityContext={"fsGroup": 1})
    variant, job = mpi({"Launcher": shared, "Worker": shared | {"replicas": 1}}, **SSH)
    for replica in (LAUNCHER, WORKER):
        spec = pod(variant, job, replica)["spec"]
        copier, (main,) = spec["initContainers"][0], spec["containers"]
        secret, copies = (tmp_path / replica.role / m["name"] for m in copier["volumeMounts"])
        for directory in (secret, copies):
            directory.mkdir(parents=True)
        for item in spec["volumes"][0]["secret"]["items"]:
            (secret / item["path"]).write_text(item["key"])
            (secret / item["path"]).chmod(0o640)  # as the kubelet leaves it

        shell(copier["command"][2], secret, copies)

        assert {"name": copies.name, "mountPath": "/root/.ssh"} in main["volumeMounts"]
        key = copies / "id_rsa"
        assert (key.read_text(), key.stat().st_mode & 0o777) == ("ssh-privatekey", 0o600)
        assert (copies / "authorized_keys").read_text() == "ssh-publickey"


def test_an_ssh_gang_takes_its_queue_from_the_job():
    variant, job = mpi(**SSH)
    job = replace(job, annotations={"scheduling.volcano.sh/queue-name": "research"})
    policy = variant.scheduling_policy(job)
    assert (policy.queue, policy.min_available) == ("research", None)


def test_a_gang_does_not_count_a_launcher_that_waits_for_it():
    variant, job = mpi(launcherCreationPolicy="WaitForWorkersReady", **SSH)
    assert variant.scheduling_policy(job).min_available == 2


def test_exec_prepares_the_container_that_it_enters():
    containers = [{"name": "proxy", "image": "proxy"}, {"name": "mpi", "image": "train"}]
    worker = {"replicas": 1} | with_spec(containers=containers)
    variant, job = mpi({"Launcher": 1, "Worker": worker}, mainContainer="mpi")
    proxy, main = pod(variant, job, WORKER)["spec"]["containers"]
    assert proxy == {"name": "proxy", "image": "proxy"}
    assert (main["command"], main["volumeMounts"][0]["mountPath"]) == (["sleep"], "/etc/mpi")


@pytest.mark.parametrize("fields", [{}, SSH])
def test_the_launchers_helper_is_as_confined_as_the_launcher_and_takes_no_device(fields):
    context = {"runAsUser": 1000, "allowPrivilegeEscalation": False}
    limits = {"memory": "64Mi", "example.com/nic": 1}
    main = {
        "name": "mpi",
        "image": "i",
        "securityContext": context,
        "resources": {"limits": limits},
    }
    variant, job = mpi(ROLES | {"Launcher": with_spec(containers=[main])}, **fields)
    [helper] = pod(variant, job, LAUNCHER)["spec"]["initContainers"]
    assert helper["securityContext"] == context
    assert helper["resources"] == {"limits": {"memory": "64Mi", "example.com/nic": "0"}}


def test_a_job_records_that_it_was_created_and_that_it_runs():
    world = World(manifest(MPI, ROLES), MPI()).start().wait(60)
    assert world.reasons() == ["MPIJobCreated", "MPIJobRunning"]


def test_a_launcher_that_waits_for_its_workers_has_no_count_yet():
    job = manifest(MPI, ROLES, launcherCreationPolicy="WaitForWorkersReady", **SSH)
    world = World(job, MPI()).settle()
    assert list(world.status["replicaStatuses"]) == ["Worker"]
    assert sorted(world.run().settle().status["replicaStatuses"]) == ["Launcher", "Worker"]


def test_the_volcano_group_follows_an_edited_queue():
    job = manifest(MPI, ROLES, runPolicy={"schedulingPolicy": {"queue": "a"}}, **SSH)
    world = World(job, MPI(), gang_scheduler("volcano")).settle()
    assert world.named("PodGroup")["j"]["spec"]["queue"] == "a"
    world.edit(schedulingPolicy={"queue": "b"})
    assert world.named("PodGroup")["j"]["spec"]["queue"] == "b"


@pytest.mark.parametrize(
    ("chosen", "policy"), [("ClusterFirst", "ClusterFirstWithHostNet"), ("None", "None")]
)
def test_on_the_hosts_network_a_launcher_finds_its_workers_and_itself(chosen, policy):
    launcher = with_spec(hostNetwork=True, dnsPolicy=chosen)
    variant, job = mpi(ROLES | {"Launcher": launcher}, runLauncherAsWorker=True, **SSH)
    assert pod(variant, job, LAUNCHER)["spec"]["dnsPolicy"] == policy
    assert variant.env(job, LAUNCHER)["PRTE_MCA_prte_do_not_resolve"] == "false"
