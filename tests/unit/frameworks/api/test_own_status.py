"""A kind's own status fields, and the metrics and children's statuses that hooks read."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
import pytest

from tests.support.world import World, plain
from tests.unit.frameworks.api.test_plugin_mistakes import JOB, plugin
from training_operator import Child, Column, Model, Resource, WithStatus
from training_operator.frameworks.api.definition import crd_of

CLAIMS = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims")


class Best(Model):
    trial: int
    note: str | None


class Status(Model):
    running_trials: Annotated[int, msgspec.Meta(ge=0), Column("Trials")] = 0
    """How many run."""
    loss: Annotated[float, Column("Loss", wide=True)] | None = None
    since: Annotated[datetime | None, Column("Since")] = None
    best: Best | None = None
    text: str | None = None


def computing(compute, **members):
    def status(self, job, progress) -> Status:
        return compute(job, progress)

    return plugin(status=status, **members)


def counting(job, progress):
    return Status(len(progress.running["Trial"]), progress.metric("loss"))


def report(world, **metrics):
    entries = [{"name": name, "value": value} for name, value in metrics.items()]
    world.status["trainerStatus"] = {"lastUpdatedTime": world.time(), "metrics": entries}
    return world.settle()


def test_the_fields_and_columns_join_those_of_every_kind_in_the_crd():
    (usual,), (own,) = (crd_of(each)["spec"]["versions"] for each in (plugin(), computing(None)))
    assert own["additionalPrinterColumns"] == [
        *usual["additionalPrinterColumns"],
        {"name": "Trials", "type": "integer", "jsonPath": ".status.runningTrials"},
        {"name": "Loss", "type": "number", "jsonPath": ".status.loss", "priority": 1},
        {"name": "Since", "type": "date", "jsonPath": ".status.since"},
    ]
    fields = own["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]
    assert fields["runningTrials"]["description"] == "How many run."
    assert "conditions" in fields


@pytest.mark.parametrize("heading", ["State", "AGE", "Name"])
def test_a_heading_that_every_kind_has_is_refused(heading):
    class Clashing(Model):
        stage: Annotated[str, Column(heading)] = ""

    def status(self, job, progress) -> Clashing:
        return Clashing()

    with pytest.raises(TypeError, match=f"Clashing.stage: there is a column {heading} already"):
        crd_of(plugin(status=status))


def test_the_fields_follow_the_job_and_keep_their_last_values():
    world = World(plain(JOB), computing(counting)).settle()
    assert world.status["runningTrials"] == 0
    assert report(world.start(), loss="0.25").status.items() >= {"loss": 0.25}.items()
    assert world.status["runningTrials"] == 2
    assert "loss" not in report(world, loss="nan").status
    report(world, loss="0.5").exit("j-trial-0", 1).settle()
    assert world.state == "Failed"
    assert (report(world, loss="9").status["runningTrials"], world.status["loss"]) == (1, 0.5)


def test_a_job_that_is_suspended_or_ends_is_not_active():
    world = World(plain(JOB), computing(lambda job, progress: Status(text=str(job.active)))).start()
    assert world.status["text"] == "True"
    assert world.edit(suspend=True).finish_terminations().status["text"] == "False"
    world.edit(suspend=False).start().exit("j-trial-0", 0).exit("j-trial-1", 0).settle()
    assert (world.state, world.status["text"]) == ("Succeeded", "False")


def test_values_are_stored_as_the_api_server_keeps_them():
    values = Status(since=datetime(2030, 1, 1, tzinfo=UTC), best=Best(1, None))
    status = World(plain(JOB), computing(lambda job, progress: values)).settle().status
    assert (status["since"], status["best"]) == ("2030-01-01T00:00:00Z", {"trial": 1})


def test_a_field_of_an_earlier_type_is_replaced_and_costs_nothing_else():
    world = World(plain(JOB), computing(counting)).start()
    before = dict(world.status)
    world.status["runningTrials"] = "two"
    assert world.settle().status == before


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"text": "a"}, "must return a Status, not a dict"),
        (Status(text=3), "Expected `str | null`, got `int` - at `$.text`"),
        (Status(running_trials=-1), "Expected `int` >= 0"),
        (Status(text="x" * 40_000), "the limit is 32768"),
    ],
)
def test_a_value_that_could_not_be_stored_leaves_the_job_able_to_stop(value, message):
    values = [Status(text="good")]
    world = World(plain(JOB), computing(lambda job, progress: values[-1])).start()
    values.append(value)
    assert world.settle().waiting == "PluginError"
    assert message in world.status["waiting"]["message"]
    assert world.status["text"] == "good"
    assert not world.edit(suspend=True).finish_terminations().pods


def test_a_reported_metric_can_end_the_job():
    def succeeded(self, job, progress):
        return progress.metrics.get("stage") == "last" and (progress.metric("loss") or 1) < 0.1

    world = World(plain(JOB), plugin(succeeded=succeeded)).start()
    for metrics in ({"loss": "0.01"}, {"stage": "last", "loss": "-inf"}, {"loss": "low"}):
        assert report(world, **metrics).state == "Running"
    assert report(world, stage="last", loss="0.01").state == "Succeeded"


def waiting_for_a_claim(owned):
    return plugin(
        owns=(owned,),
        objects=lambda self, job, progress: [Child(CLAIMS, "data", {"spec": {}})],
        may_start=lambda self, job, role, progress: bool(progress.child_status(CLAIMS, "data")),
    )


def test_only_the_status_of_the_jobs_own_child_is_read():
    world = World(plain(JOB), waiting_for_a_claim(WithStatus(CLAIMS))).settle()
    claim = world.named(CLAIMS.kind)["data"]
    owners = claim["metadata"].pop("ownerReferences")
    claim["status"] = {"phase": "Bound"}
    assert not [each for each in world.plan().parallel_creates if each.resource.kind == "Pod"]
    claim["metadata"]["ownerReferences"] = owners
    assert len(world.settle().pods) == 2


def test_reading_a_status_that_is_not_watched_is_an_error():
    status = World(plain(JOB), waiting_for_a_claim(CLAIMS)).settle().status
    assert "put WithStatus(...) in `owns`" in status["waiting"]["message"]
