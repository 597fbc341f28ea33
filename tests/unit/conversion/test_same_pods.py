"""A converted job has the pods of the original, apart from what `convert` reports.

To compare the manifests of another directory too, name it in $CONVERT_MANIFESTS.
"""

import os
import re
from pathlib import Path

import pytest
import yaml

from tests.support.commands import command, read_manifests
from tests.unit.conversion.pods import children, environment, hostfile, pods_by_host
from training_operator.conversion.job import KINDS

ROOT = Path(__file__).parents[3]
FILES = [
    *sorted(ROOT.glob("examples/*/*.yaml")),
    ROOT / "tests/integration/frameworks/jobs.yaml",
    Path(__file__).with_name("jobs.yaml"),
]
if directory := os.environ.get("CONVERT_MANIFESTS"):
    FILES += sorted(Path(directory).rglob("*.yaml"))
JOBS = [
    pytest.param(job, id=f"{path.stem}-{job['metadata']['name']}")
    for path in FILES
    for job in read_manifests(path)
    if job["kind"] in KINDS
]

HELPERS = ("init-pytorch", "kubectl-delivery", "wait-for-workers")
MPI_VOLUMES = ("mpi-job-config", "mpi-job-kubectl", "ssh-auth", "mpi-ssh-auth", "mpi-hostfile")
OPERATORS_MARKS = re.compile(r"(training\.kubeflow\.org|jobset\.sigs\.k8s\.io|batch\.kub\S*)/|app$")
ADDED = re.compile(
    "TRAINJOB_NAME|TRAINING_ATTEMPT|K_MPI_JOB_ROLE|(PET|JAX|DMLC|OMPI_MCA|PRTE_MCA)_.*"
)
OVER_EXEC = re.compile("(OMPI_MCA|PRTE_MCA|I_MPI_HYDRA)_(?!.*hostfile).*")


def uses_open_mpi(job):
    flavours = (job["spec"].get(key, "OpenMPI") for key in ("mpiImplementation", "mpiDistribution"))
    return set(flavours) == {"OpenMPI"}


def own(items, left_out):
    return [item for item in items or () if item["name"] not in left_out]


def containers(pod):
    return own(pod["spec"].get("initContainers"), HELPERS) + pod["spec"]["containers"]


def plain(container):
    """Without what has a check of its own."""
    rest = {k: v for k, v in container.items() if k not in ("name", "env", "ports") and v}
    rest["volumeMounts"] = own(container.get("volumeMounts"), MPI_VOLUMES)
    return rest


def ports(container):
    return {(port.get("name"), port["containerPort"]) for port in container.get("ports") or ()}


def surroundings(pod):
    wiring = ("containers", "initContainers", "restartPolicy", "hostname", "subdomain", "dnsConfig")
    spec = {key: value for key, value in pod["spec"].items() if key not in wiring}
    marks = [pod["metadata"].get(part) or {} for part in ("labels", "annotations")]
    marks = [{k: v for k, v in each.items() if not OPERATORS_MARKS.match(k)} for each in marks]
    return spec | {"volumes": own(spec.get("volumes"), MPI_VOLUMES), "marks": marks}


def expected_variables(old, new, hosts, notes, job):
    def renamed(value):
        return re.sub(r"[\w-]+", lambda word: hosts.get(word[0], word[0]), value)

    env = {name: renamed(value) if isinstance(value, str) else value for name, value in old.items()}
    if "PET_MASTER_PORT" in env and "-node-" in env["PET_MASTER_ADDR"]:
        env["PET_MASTER_PORT"] = "29500"
    if counted := re.search(r"so PET_NPROC_PER_NODE is (\d+)", notes):
        env["PET_NPROC_PER_NODE"] = counted[1]
    if "is not elastic" in notes and ":" not in new["PET_NNODES"]:
        env["PET_NNODES"] = str(len(hosts))
    if "TRAINING_ATTEMPT" in env:  # A batch Job's template cannot change, so it names a ConfigMap.
        env["TRAINING_ATTEMPT"] = new["TRAINING_ATTEMPT"]
    if "ranks start over ssh" in notes:
        operators = [
            name for name in env if OVER_EXEC.fullmatch(name) and f"'{name}'" not in str(job)
        ]
        env = {name: value for name, value in env.items() if name not in operators}
    return env


@pytest.mark.parametrize("job", JOBS)
def test_each_pod_keeps_its_containers_variables_and_peers(job, tmp_path):
    (source := tmp_path / "old.yaml").write_text(yaml.safe_dump(job))
    result = command("convert", source)
    if not uses_open_mpi(job):
        assert (result.status, result.out) == (1, "")
        assert "runs only Open MPI" in result.err
        return
    assert result.status == 0, result.err
    (target := tmp_path / "new.yaml").write_text(result.out)

    before, after = children(source), children(target)

    assert "JobSet" in [obj["kind"] for obj in children(target, jobset=True)]
    old_pods, new_pods = pods_by_host(before), pods_by_host(after)
    hosts = dict(zip(old_pods, new_pods, strict=True))
    for old, new in zip(old_pods.values(), new_pods.values(), strict=True):
        if old["spec"].get("serviceAccountName") == f"{job['metadata']['name']}-launcher":
            del old["spec"]["serviceAccountName"]  # It only had the right to exec.
        assert surroundings(new) == surroundings(old)
        if "a retry makes a new pod" not in result.err and "recovery" not in result.out:
            assert new["spec"]["restartPolicy"] == old["spec"]["restartPolicy"]
        for was, now in zip(containers(old), containers(new), strict=True):
            if was.get("args") == ["365d"]:
                was |= {"command": ["/usr/sbin/sshd", "-De"], "args": None}
            assert now["name"] in (was["name"], "node")
            assert plain(now) == plain(was)
            assert ports(now) >= ports(was)
            env = environment(new, now)
            wanted = expected_variables(environment(old, was), env, hosts, result.err, job)
            if "TRAINING_AGENT_WAIT" in wanted:  # A batch Job's pods read it from a ConfigMap.
                wanted["TRAINING_AGENT_WAIT"] = env["TRAINING_AGENT_WAIT"]
            assert {name: env.get(name) for name in wanted} == wanted
            assert [name for name in env.keys() - wanted if not ADDED.fullmatch(name)] == []
    if job["kind"] == "MPIJob":
        wanted = [(hosts[host].partition(".")[0], slots) for host, slots in hostfile(before)]
        assert sorted(hostfile(after)) == sorted(wanted)
