import subprocess
import sys

import pytest

from tests.support.trainjobs import owner
from tests.support.world import GRACE, START, World, pytorch
from training_operator.controller.dry_run import DryRun
from training_operator.kube.errors import Conflict
from training_operator.kube.resources import BATCH_JOBS, PODS, SERVICES
from training_operator.model.plan import Create, Delete, Plan, Update

RUNNING = {"spec": {"nodeName": "node"}, "status": {"phase": "Running"}}


@pytest.fixture
def run():
    return DryRun(World(pytorch()).kind, pytorch(), START)


def manifest(resource, name, parent=None, **fields):
    meta = {"name": name, "namespace": "ns", "ownerReferences": owner(parent) if parent else []}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta, **fields}


def create(name, shared=False):
    return Create(SERVICES, name, lambda: manifest(SERVICES, name), shared)


def delete(resource, obj, **options):
    meta = obj["metadata"]
    return Plan(deletes=[Delete(resource, meta["name"], meta["uid"], **options)])


def test_a_shared_create_of_an_existing_object_is_no_write(run):
    existing = run.put(manifest(SERVICES, "a"))
    assert not run.apply(Plan(creates=[create("a", shared=True)]))
    assert run.objects["Service", "a"] is existing
    run.apply(Plan(creates=[create("a", shared=True), create("b"), create("c")]), max_writes=1)
    assert [name for _, name in run.objects] == ["a", "b"]


def test_a_taken_name_stops_the_creates_until_it_is_free(run):
    taken, plan = run.put(manifest(SERVICES, "a")), Plan(creates=[create("a"), create("b")])
    assert run.apply(plan)
    assert (run.last_write_error.reason, len(run.objects)) == ("NameTaken", 1)
    assert not run.apply(plan)
    run.delete(taken)
    assert run.apply(plan)
    assert (run.last_write_error, len(run.objects)) == (None, 2)


def test_a_patch_applies_only_to_the_version_that_it_names(run):
    service = run.put(manifest(SERVICES, "a", spec={"a/b": 1, "old": 1}))
    values = {
        "/metadata/resourceVersion": service["metadata"]["resourceVersion"],
        "/spec/a~1b": 2,
        "/spec/old": None,
    }
    patch = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
    plan = Plan(updates=[Update(SERVICES, "a", patch)])
    assert run.apply(plan)
    assert service["spec"] == {"a/b": 2}
    with pytest.raises(Conflict):
        run.apply(plan)


def test_a_running_pod_stays_until_it_is_forced_whoever_owns_it(run):
    batch_job = run.put(manifest(BATCH_JOBS, "b", run.job))
    pod = run.put(manifest(PODS, "p", batch_job, **RUNNING))
    assert run.apply(delete(PODS, pod))
    assert pod["metadata"]["deletionTimestamp"] == run.time(GRACE)
    assert not run.apply(delete(PODS, pod))
    assert run.apply(delete(PODS, pod, force=True))
    assert ([*run.objects], run.tombstones) == ([("Job", "b")], {})


def test_a_foreground_delete_stays_until_it_is_finished(run):
    batch_job = run.put(manifest(BATCH_JOBS, "b", run.job))
    run.apply(delete(BATCH_JOBS, batch_job, propagation="Foreground"))
    assert run.terminating_objects() == [batch_job]
    run.finish_deletion(batch_job)
    assert not run.objects


def test_a_delete_spares_a_newer_object_of_the_same_name(run):
    plan = delete(PODS, run.put(manifest(PODS, "p")))
    run.put(manifest(PODS, "p"))
    assert not run.apply(plan)
    assert run.objects


def test_only_the_jobs_own_children_leave_tombstones(run):
    batch_job = run.put(manifest(BATCH_JOBS, "b", run.job))
    for name, parent in (("child", run.job), ("grandchild", batch_job), ("foreign", None)):
        run.delete(run.put(manifest(PODS, name, parent)))
    assert [*run.tombstones] == [(PODS, "child")]
    assert run.apply(Plan())
    assert not run.tombstones


@pytest.mark.parametrize(("keep", "state"), [(True, "Succeeded"), (False, "Restarting")])
def test_the_planner_learns_from_a_tombstone_how_a_deleted_pod_ended(keep, state):
    world = World(pytorch(), keep_tombstones=keep).start().exit("j-master-0", 0)
    world.delete(world.pods["j-master-0"])
    assert world.start().state == state


def test_the_manager_does_not_import_jsonpatch():
    modules = "training_operator.cli.manager.command, training_operator.runtime.admission.server"
    program = f"import sys, {modules}; print('jsonpatch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
