"""Our objects equal those that Trainer 2.3 and JobSet made of the same manifests."""

import pytest

from tests.support.trainjobs import World, manifests, recording
from training_operator.schema.check import with_defaults
from training_operator.trainjob.api.crds import crds

JOBS = {each["metadata"]["name"]: each for each in manifests() if each["kind"] == "TrainJob"}
OUR_MARKS = "training.kubeflow.org/"
SCHEMAS = {
    crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    for crd in crds()
}
JOBSET = SCHEMAS["TrainingRuntime"]["properties"]["spec"]["properties"]["template"]


def world_of(job, **options):
    """The job, once Volcano has admitted its gang if it has one."""
    runtimes = [each for each in manifests() if each["kind"] == "TrainingRuntime"]
    world = World(job, *runtimes, **options)
    for group in world.all("PodGroup").values():
        group["status"] = {"phase": "Inqueue"}
    world.settle()
    return world


def pruned(value):
    """Without empty mappings and the operator's own labels and annotations."""
    if isinstance(value, list):
        return [pruned(item) for item in value]
    if not isinstance(value, dict):
        return value
    items = ((key, pruned(item)) for key, item in value.items() if not key.startswith(OUR_MARKS))
    kept = {key: item for key, item in items if item != {}}
    if kept.get("schedulerName") == "volcano":  # Trainer leaves its gang to the default scheduler.
        del kept["schedulerName"]
    if "env" in kept:  # The operator's variables come first here, and last there.
        kept["env"].sort(key=lambda each: each["name"])
    return kept


def is_our_mpi_addition(entry):
    names = ("PRTE_MCA_", "PMIX_MCA_", "OMPI_MCA_mca_base_envar_file_prefix", "mpi-exports")
    return isinstance(entry, dict) and entry.get("name", "").startswith(names)


def as_trainer_wires_mpi(value):
    """Trainer knows no Open MPI 5, passes no variables to ranks, and has one mode for the key.

    Its launcher does not wait for names to resolve either.
    """
    if isinstance(value, list):
        kept = (each for each in value if not is_our_mpi_addition(each))
        return [as_trainer_wires_mpi(each) for each in kept]
    if not isinstance(value, dict):
        return value
    if [each["name"] for each in value.get("initContainers", ())] == ["wait-for-workers"]:
        value = {key: item for key, item in value.items() if key != "initContainers"}
    mode = {"mode": 0o640} if value.get("path") == "id_rsa" else {}
    return {key: as_trainer_wires_mpi(item) for key, item in value.items()} | mode


def comparable(obj):
    metadata = {key: obj["metadata"].get(key, {}) for key in ("name", "labels", "annotations")}
    obj = as_trainer_wires_mpi(obj) | {"metadata": metadata, "status": {}}
    if obj["kind"] == "Secret":
        obj["data"] = dict.fromkeys(obj["data"], "")
    return pruned(with_defaults(obj, JOBSET) if obj["kind"] == "JobSet" else obj)


@pytest.mark.parametrize(
    "theirs",
    recording("trainer-merged"),
    ids=lambda each: f"{each['kind']}-{each['metadata']['name']}",
)
def test_each_object_is_the_one_that_trainer_made(theirs):
    name = theirs["metadata"]["name"]
    world = world_of(JOBS[name if name in JOBS else name.split("-")[0]], jobset=True)
    assert comparable(world.all(theirs["kind"])[name]) == comparable(theirs)


def differences(ours, theirs, path=""):
    """Where `ours` is not in `theirs`, which also has the API server's defaults."""
    if path.endswith("/env"):  # Trainer orders its plugins anew at each start.
        ours, theirs = ({each["name"]: each for each in env} for env in (ours, theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        exact = path.endswith(("labels", "annotations"))
        keys = {*ours, *(key for key in theirs if exact and key.startswith("jobset."))}
        return [d for k in keys for d in differences(ours.get(k), theirs.get(k), f"{path}/{k}")]
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return [d for pair in zip(ours, theirs, strict=True) for d in differences(*pair, path)]
    return [] if ours == theirs else [(path, ours, theirs)]


@pytest.mark.parametrize("name", JOBS)
def test_the_built_in_execution_makes_what_the_jobset_controller_made(name):
    recorded = recording("trainer-running")
    jobset = next(o for o in recorded if (o["kind"], o["metadata"]["name"]) == ("JobSet", name))
    uid = jobset["metadata"]["uid"]
    theirs = {
        (each["kind"], each["metadata"]["name"]): each
        for each in recorded
        if any(owner["uid"] == uid for owner in each["metadata"].get("ownerReferences", ()))
    }
    job = JOBS[name] | {"metadata": {"name": name, "uid": uid}}
    world = world_of(job, namespace="fwd")
    if name == "mpi":
        world.report("mpi-node-0", active=2, ready=2)

    kinds = ("Job", "Service", "PersistentVolumeClaim")
    ours = {key: each for key, each in world.objects.items() if key[0] in kinds}
    assert sorted(ours) == sorted(theirs)
    for key, each in ours.items():
        each.pop("status", None)
        assert differences(comparable(each), theirs[key]) == []
