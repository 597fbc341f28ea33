"""A defaulter's edits change what it changed, and nothing that its model does not declare."""

from datetime import datetime

import pytest
from msgspec.structs import replace

import training_operator as op
from training_operator.testing import admit

PODS = op.Resource("", "v1", "Pod", "pods")


class Port(op.Model):
    port: int
    protocol: str = "TCP"


class Container(op.Model):
    name: str
    image: str = ""
    ports: list[Port] = []


class Spec(op.Model):
    containers: list[Container]
    priority: int = 0
    node_name: str | None = None
    since: datetime | None = None


class Pod(op.Object, frozen=True):
    metadata: op.FullMeta
    spec: Spec


PORTS = [{"port": 1, "host": "a"}, {"port": 2, "host": "b"}]
A = {"name": "a", "image": "a:1", "tty": True, "ports": PORTS}
B = {"name": "b", "args": ["x"]}
SPEC = {"containers": [A, B], "nodeName": "n", "since": "2020-01-01T01:00:00.000+01:00", "x": None}
POD = {"metadata": {"generateName": "p-"}, "spec": SPEC}


async def edited(handler, model=Pod):
    def on_the_object(review):
        handler(review.object)

    return (await admit([op.Defaulter(PODS, model, on_the_object)], POD)).object


def rebuild(pod):
    pod.spec.containers = [replace(each, image="new") for each in reversed(pod.spec.containers)]


EDITS = {
    "nothing": (lambda pod: None, {}),
    "a field": (lambda pod: setattr(pod.spec, "priority", 3), {"priority": 3}),
    "the model's default": (lambda pod: setattr(pod.spec, "priority", 0), {}),
    "an item": (
        lambda pod: setattr(pod.spec.containers[1], "image", "b:1"),
        {"containers": [A, B | {"image": "b:1"}]},
    ),
    "the order": (lambda pod: pod.spec.containers.reverse(), {"containers": [B, A]}),
    "a removed item": (lambda pod: pod.spec.containers.pop(0), {"containers": [B]}),
    "a new item": (
        lambda pod: pod.spec.containers.insert(0, Container(name="c")),
        {"containers": [{"name": "c"}, A, B]},
    ),
    "copies with names": (rebuild, {"containers": [B | {"image": "new"}, A | {"image": "new"}]}),
}


@pytest.mark.parametrize(("edit", "changes"), EDITS.values(), ids=EDITS)
async def test_only_what_was_changed_is_written(edit, changes):
    assert await edited(edit) == POD | {"spec": SPEC | changes}


async def test_none_removes_a_field():
    spec = (await edited(lambda pod: setattr(pod.spec, "node_name", None)))["spec"]
    assert spec == {name: value for name, value in SPEC.items() if name != "nodeName"}


async def test_a_label_goes_into_a_mapping_that_was_absent():
    pod = await edited(lambda pod: pod.metadata.labels.update({"a/b~": "c"}))
    assert pod["metadata"] == {"generateName": "p-", "labels": {"a/b~": "c"}}


async def test_plain_json_is_edited_as_it_is():
    pod = await edited(lambda pod: pod["spec"].update({"a/b~": None, "nodeName": "m"}), op.Json)
    assert pod["spec"] == SPEC | {"a/b~": None, "nodeName": "m"}


async def test_a_changed_copy_may_be_returned():
    def copy(review):
        return replace(review.object, spec=replace(review.object.spec, priority=3))

    admitted = await admit([op.Defaulter(PODS, Pod, copy)], POD)
    assert admitted.object == POD | {"spec": SPEC | {"priority": 3}}


@pytest.mark.parametrize("order", [list, reversed])
async def test_copies_without_names_are_recognised_only_in_their_places(order):
    def to_udp(pod):
        first = pod.spec.containers[0]
        first.ports = [replace(each, protocol="UDP") for each in order(first.ports)]

    if order is reversed:
        with pytest.raises(AssertionError, match=r"which item of spec.containers\[0\].ports"):
            await edited(to_udp)
    else:
        ports = (await edited(to_udp))["spec"]["containers"][0]["ports"]
        assert ports == [each | {"protocol": "UDP"} for each in PORTS]
