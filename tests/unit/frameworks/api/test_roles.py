"""Roles that the job names, their ports, and the roles that a kind adds to a built-in one."""

import pytest

from tests.support.world import World
from tests.unit.frameworks.api.test_plugin_mistakes import plugin
from tests.unit.frameworks.samples import loaded, manifest, valid
from training_operator import JAX, Port, PyTorch, Replica, Role, Settings
from training_operator.agent.reporting import StatusEndpoint
from training_operator.frameworks.api.job import no_progress
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.operator import job_kinds

POOL = Role("Pool", any_name=True, required=True, max_replicas=3, restart_policy="OnFailure")
HEAD = Role("Head", ports=[Port("web", 80), Port("api", 81)], reports=True)
KIND = plugin(roles=(HEAD, POOL, Role("Last")), port=Port("peer", 7000))


def test_named_roles_take_the_place_and_the_rules_of_the_declared_one():
    job = valid(KIND, {"Last": 1, "gpu-2": 1, "Pool": 1, "Cpu": 2, "Head": 1})
    assert list(job.groups) == ["Head", "Cpu", "gpu-2", "Pool", "Last"]
    assert job.roles("Pool") == ["Cpu", "gpu-2", "Pool"]
    assert job.hosts("Cpu") == ["j-cpu-0", "j-cpu-1"]
    assert job.groups["gpu-2"].restart_policy == "OnFailure"
    with pytest.raises(ValueError, match="'gpu' is not a role"):
        job.count("gpu")


@pytest.mark.parametrize(
    "ask",
    [
        lambda job: job.count("Pool"),
        lambda job: job.host("Pool"),
        lambda job: job.hosts("Pool"),
        lambda job: job.address("Pool"),
        lambda job: job.port("Pool"),
        lambda job: no_progress(job).ready["Pool"] == set(),
    ],
)
def test_the_declared_name_is_a_role_only_in_a_job_that_uses_it(ask):
    assert ask(valid(KIND, {"Pool": 1, "a": 1}))
    with pytest.raises(ValueError, match=r"use each of job.roles\('Pool'\)"):
        ask(valid(KIND, {"a": 1, "b": 1}))


@pytest.mark.parametrize("old", ["Pool", "a"])
def test_a_job_goes_on_when_a_named_role_is_renamed(old):
    world = World(manifest(KIND, {"Head": 1, old: 2}), KIND).start()
    world.exit(f"j-{old.lower()}-0", 0).settle()
    roles = world.job["spec"]["replicaSpecs"]
    roles["b"] = roles.pop(old)
    assert "j-b-1" in world.settle().pods
    assert world.waiting not in ("PluginError", "InternalError")


def test_a_kind_with_no_port_of_its_own_must_name_a_roles_port():
    job = valid(plugin(roles=(HEAD, Role("Last"))), {"Head": 1, "Last": 1})
    assert job.port("Last") == 0
    with pytest.raises(ValueError, match=r"job.port\('Head', 'web'\) or job.port\('Head', 'api'"):
        job.port("Head")


@pytest.mark.parametrize(
    ("roles", "error"),
    [
        ({"Head": 1}, "spec.replicaSpecs: needs a Pool role, under any name"),
        ({"a": 4}, "spec.replicaSpecs[a].replicas: must be at most 3"),
        ({"a": 1, "A": 1}, "spec.replicaSpecs[a]: is the same role as A"),
        ({"a": 1, "head": 1}, "spec.replicaSpecs[head]: is not a role; did you mean Head?"),
        ({"a": 1, "a_b": 1}, "spec.replicaSpecs[a_b]: a role holds only letters"),
    ],
)
def test_a_wrong_named_role_is_refused(roles, error):
    (found,) = loaded(KIND, roles).errors
    assert str(found).startswith(error)


def test_a_roles_ports_reach_its_pods_and_services_and_the_job_may_renumber_them():
    main = {"name": "main", "image": "i", "ports": [{"name": "api", "containerPort": 9}]}
    roles = {"Head": {"template": {"spec": {"containers": [main]}}}, "a": 1}
    job, world = valid(KIND, roles), World(manifest(KIND, roles), KIND).settle()
    assert [job.port("Head", name) for name in ("", "web", "api")] == [7000, 80, 9]
    for name, numbers in (("j-head-0", [9, 7000, 80]), ("j-a-0", [7000])):
        ports = world.pods[name]["spec"]["containers"][0]["ports"]
        assert [each["containerPort"] for each in ports] == numbers
        assert [each["port"] for each in world.named("Service")[name]["spec"]["ports"]] == numbers
    with pytest.raises(ValueError, match="a has no port 'web'"):
        job.port("a", "web")


def test_only_a_role_that_reports_is_told_where_to():
    world = World(manifest(KIND, {"Head": 1, "a": 1}), KIND)
    world.kind = type(world.kind)(KIND, None, StatusEndpoint("https://reports", lambda: "ca"))
    told = [name for name, pod in world.settle().pods.items() if "https://reports" in str(pod)]
    assert told == ["j-head-0"]


@pytest.mark.parametrize("base", [PyTorch, JAX])
def test_a_role_that_is_added_to_a_built_in_kind_changes_no_rank(base):
    members = {"kind": "MoreJob", "roles": (Role("Extra"), *base.roles)}
    extended, roles = type("More", (base,), members)(), {role.name: 1 for role in base.roles}
    roles["Worker"] = 2
    job, usual = valid(extended, roles | {"Extra": 3}), valid(base(), roles)
    assert [extended.env(job, each) for each in usual.replicas()] == [
        base().env(usual, each) for each in usual.replicas()
    ]
    assert extended.env(job, Replica("Extra", 0)) == {}


def test_a_kind_that_extends_pytorch_waits_as_the_manager_says():
    members = {"group": "example.org", "kind": "MoreJob", "roles": (*PyTorch.roles, Role("Extra"))}
    plugins, init = [type("More", (PyTorch,), members)], InitContainer("mirror/alpine")
    (kind,) = job_kinds(Settings(plugins=plugins, kinds=["MoreJob"], pytorch_init=init))
    job = manifest(kind.plugin, {"Master": 1, "Worker": 1, "Extra": 1})
    pods = World(job, kind.plugin).settle().pods
    assert pods["j-worker-0"]["spec"]["initContainers"][0]["image"] == "mirror/alpine"
    assert "initContainers" not in pods["j-extra-0"]["spec"]
