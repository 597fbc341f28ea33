"""A plugin's slip shows in the job's status. It never leaves the job hanging in silence."""

import pytest

from tests.support.world import World
from training_operator import Framework, Role

TEMPLATE = {"spec": {"containers": [{"name": "main", "image": "i"}]}}
JOB = {
    "apiVersion": "example.org/v1",
    "kind": "SweepJob",
    "metadata": {"name": "j", "namespace": "ns"},
    "spec": {"replicaSpecs": {"Trial": {"replicas": 2, "template": TEMPLATE}}},
}


def plugin(**members):
    declared = {"group": "example.org", "kind": "SweepJob", "roles": (Role("Trial"), Role("Judge"))}
    return type("Sweep", (Framework,), declared | {"__module__": __name__} | members)()


QUESTIONS = [
    lambda job, progress, role: job.count(role),
    lambda job, progress, role: job.host(role),
    lambda job, progress, role: job.hosts(role),
    lambda job, progress, role: job.port(role),
    lambda job, progress, role: progress.succeeded[role],
    lambda job, progress, role: progress.ready[role],
]


@pytest.mark.parametrize("ask", QUESTIONS)
def test_a_role_may_be_absent_from_the_job_but_not_from_the_kind(ask):
    def asking(role):
        return plugin(succeeded=lambda self, job, progress: ask(job, progress, role) is None)

    assert len(World(JOB, asking("Judge")).settle().pods) == 2
    world = World(JOB, asking("Trials")).settle()
    assert world.status["waiting"] == {
        "reason": "PluginError",
        "message": "ValueError: 'Trials' is not a role; the roles are Trial, Judge",
    }


def test_a_role_that_the_kind_has_dropped_may_linger_in_the_ledger():
    both = JOB["spec"]["replicaSpecs"] | {"Judge": {"template": TEMPLATE}}
    world = World(JOB | {"spec": {"replicaSpecs": both}}, plugin()).start()
    world.exit("j-judge-0", 0).settle()
    del world.job["spec"]["replicaSpecs"]["Judge"]
    world.kind = World(JOB, plugin(roles=(Role("Trial"),))).kind
    world.exit("j-trial-0", 0).exit("j-trial-1", 0).settle()
    assert world.state == "Succeeded"


def test_a_success_rule_that_cannot_be_met_is_reported_once_nothing_runs():
    world = World(JOB, plugin(succeeded=lambda self, job, progress: False)).start()
    assert not world.exit("j-trial-0", 0).settle().waiting
    assert world.exit("j-trial-1", 0).settle().waiting == "NoVerdict"


def test_variables_are_written_as_programs_read_them():
    given = {"TEXT": "a", "COUNT": 0, "RATE": 0.5, "ON": True, "OFF": False, "UNSET": None}
    world = World(JOB, plugin(env=lambda self, job, replica: given)).settle()
    expected = {"TEXT": "a", "COUNT": "0", "RATE": "0.5", "ON": "true", "OFF": "false"}
    assert world.env("j-trial-0") == expected


def test_a_variable_that_has_no_obvious_text_is_refused():
    world = World(JOB, plugin(env=lambda self, job, replica: {"PEERS": job.hosts("Trial")}))
    with pytest.raises(TypeError, match=r"env\(\) gives PEERS a list; turn it into text"):
        world.plan().parallel_creates[0].build()


@pytest.mark.parametrize(
    "members",
    [
        {"env": lambda self, job, replica: None},
        {"objects": lambda self, job, progress: None},
        {"validate": lambda self, job: None},
        {"running": lambda self, job, progress: 1 / 0},
    ],
    ids=lambda members: min(members),
)
def test_a_hook_that_raises_or_returns_the_wrong_thing_is_the_plugins_fault(members):
    assert World(JOB, plugin(**members)).start().waiting == "PluginError"


def test_a_bug_in_the_operator_is_not_blamed_on_the_plugin(monkeypatch):
    monkeypatch.setattr("training_operator.frameworks.translation.to_model.accelerators", None)
    assert World(JOB, plugin()).settle().waiting == "InternalError"
