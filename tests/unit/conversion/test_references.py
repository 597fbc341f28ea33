"""What a pod refers to by the old kind's names is still there after `convert`."""

import pytest
import yaml

from tests.support.commands import command, manifest, mpi, pytorch, replicas
from tests.unit.conversion.pods import children, environment, pods_by_host
from training_operator.conversion.references import mappings_in

LABEL = "training.kubeflow.org/{}"


@pytest.fixture
def convert(tmp_path):
    def convert(job):
        """The TrainJob's objects, its pods with the launcher last, and the notes."""
        (source := tmp_path / "old.yaml").write_text(yaml.safe_dump(job))
        result = command("convert", source)
        assert result.status == 0, result.err
        (target := tmp_path / "new.yaml").write_text(result.out)
        objects = children(target)
        return objects, list(pods_by_host(objects).values()), result.err

    return convert


def pod_of(job, role):
    (roles,) = (value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs"))
    return roles[role]["template"]["spec"]


def add_sidecar(job, role, **fields):
    pod_of(job, role)["containers"].append({"name": "side", "image": "side", **fields})


def mounted(pod):
    """The volume behind each mount of the sidecar."""
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    mounts = pod["spec"]["containers"][1]["volumeMounts"]
    return {mount["mountPath"]: volumes[mount["name"]] for mount in mounts}


def mounts(*names):
    return [{"name": name, "mountPath": f"/{name}"} for name in names]


def label(name):
    source = {"fieldRef": {"fieldPath": f"metadata.labels['{LABEL.format(name)}']"}}
    return {"name": name, "valueFrom": source}


def test_a_sidecar_keeps_the_host_file_and_the_keys(convert):
    job = mpi("v2beta1")
    add_sidecar(job, "Launcher", volumeMounts=mounts("mpi-job-config", "ssh-auth"))
    add_sidecar(job, "Worker", volumeMounts=mounts("ssh-auth"))
    _, (worker, *_, launcher), notes = convert(job)
    assert mounted(launcher)["/mpi-job-config"]["configMap"]["name"] == "job-mpi-hostfile"
    for pod in (launcher, worker):
        assert mounted(pod)["/ssh-auth"]["secret"]["secretName"] == "job-mpi-ssh-auth"
    assert "does not have" not in notes


def test_what_only_served_kubectl_exec_is_named_and_holds_up_no_pod(convert):
    job = mpi("v1")
    script = {"name": "mpi-job-config", "mountPath": "/find", "subPath": "discover_hosts.sh"}
    add_sidecar(job, "Launcher", volumeMounts=[*mounts("mpi-job-kubectl"), script])
    pod_of(job, "Launcher")["serviceAccountName"] = "job-launcher"
    pod_of(job, "Worker")["volumes"] = [{"name": "ssh-auth", "secret": {"secretName": "job-ssh"}}]
    add_sidecar(job, "Worker", volumeMounts=mounts("mpi-job-config", "ssh-auth"))
    _, (worker, *_, launcher), notes = convert(job)
    assert mounted(launcher).keys() == {"/mpi-job-kubectl"}
    assert "serviceAccountName" not in launcher["spec"]
    assert "uses kubectl, discover_hosts.sh, which a TrainJob does not have" in notes
    assert mounted(worker)["/mpi-job-config"]["configMap"]["name"] == "job-mpi-hostfile"
    assert mounted(worker)["/ssh-auth"]["secret"]["secretName"] == "job-ssh"  # It is the user's.
    pod_of(job, "Launcher")["serviceAccountName"] = "mine"
    assert "the service account mine must exist" in convert(job)[2]


def test_every_config_map_and_secret_that_a_pod_names_exists_with_its_keys(convert):
    job = mpi("v2beta1")
    items = [{"key": key, "path": key} for key in ("hostfile", "discover_hosts.sh")]
    sources = [
        {"configMap": {"name": "job-config", "items": items}},
        {"secret": {"name": "job-ssh"}},
    ]
    pod_of(job, "Worker")["volumes"] = [
        {"name": "a", "projected": {"sources": sources}},
        {"name": "b", "secret": {"secretName": "job-ssh"}},
    ]
    env = [
        {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "job-config", "key": "hostfile"}}},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "job-ssh", "key": "ssh-publickey"}}},
    ]
    add_sidecar(job, "Worker", env=env, envFrom=[{"configMapRef": {"name": "job-config"}}])
    objects, (worker, *_), notes = convert(job)
    data = {obj["metadata"]["name"]: obj["data"] for obj in objects if "data" in obj}
    references = [
        reference
        for mapping in mappings_in(worker)
        for field, reference in mapping.items()
        if field.startswith(("configMap", "secret")) and isinstance(reference, dict)
    ]
    assert len(references) == 7
    for each in references:
        keys = {item["key"] for item in (each, *each.get("items", ())) if "key" in item}
        missing = keys - data[each.get("name") or each["secretName"]].keys()
        assert bool(missing) == each.get("optional", False)
    assert "uses discover_hosts.sh, which" in notes


@pytest.mark.parametrize(
    ("version", "variable", "value"),
    [
        ("v1", "OMPI_MCA_plm_rsh_agent", "ssh"),
        ("v1", "OMPI_MCA_orte_default_hostfile", "/etc/mpi/hostfile"),
        ("v2beta1", "K_MPI_JOB_ROLE", "launcher"),
    ],
)
def test_a_container_gets_the_variables_that_it_refers_to(convert, version, variable, value):
    job = mpi(version)
    add_sidecar(job, "Launcher")
    for container in pod_of(job, "Launcher")["containers"]:
        container["env"] = [{"name": "MINE", "value": f"$({variable})"}]
    launcher = convert(job)[1][-1]
    assert [environment(launcher, c)["MINE"] for c in launcher["spec"]["containers"]] == [value] * 2


@pytest.mark.parametrize(
    "job",
    [pytorch(2), mpi("v1"), manifest("JAXJob", jaxReplicaSpecs={"Worker": replicas(2, "jax")})],
    ids=lambda job: job["kind"],
)
def test_the_labels_of_a_pod_show_and_select_what_they_did(convert, job):
    add_sidecar(job, "Worker", env=[label("job-name"), label("replica-index")])
    selector = {"matchLabels": {LABEL.format("job-name"): "job"}}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    pod_of(job, "Worker")["topologySpreadConstraints"] = [spread | {"labelSelector": selector}]
    _, pods, notes = convert(job)
    workers = [pod for pod in pods if len(pod["spec"]["containers"]) == 2]
    for index, pod in enumerate(workers):
        env = environment(pod, pod["spec"]["containers"][1])
        assert (env["job-name"], env["replica-index"]) == ("job", str(index))
        selected = pod["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]
        assert selected.items() <= pod["metadata"]["labels"].items()
    assert len(workers) == 2 and "mentions" not in notes
