"""The tracker of Nodes."""

from datetime import timedelta

import msgspec

from tests.support.nodes import node
from tests.support.world import START
from training_operator.controller.nodes import GONE_FOR, NodeTracker
from training_operator.model.nodes import Node
from training_operator.runtime.informer import Change


def cached(name="a", **fields):
    return msgspec.convert(node(name, "2030-01-01T00:00:00Z", **fields), Node)


def problems(tracker):
    return tracker.view("ns", START).problems


def test_a_healthy_nodes_conditions_are_not_kept():
    assert cached().status.conditions == ()


def test_only_the_given_conditions_and_taints_warn():
    tracker = NodeTracker(["Ours"], [])
    others = cached("a", conditions=["KernelDeadlock"], taints=["nvidia.com/gpu-error"])
    tracker.observe(Change(None, others), START)
    tracker.observe(Change(None, cached("b", conditions=["Ours"])), START)
    assert {name: each.warning for name, each in problems(tracker).items()} == {
        "b": "the condition Ours"
    }


def test_a_node_is_gone_for_a_while_or_until_its_name_is_used_again():
    tracker = NodeTracker()
    for name in "abc":
        tracker.observe(Change(None, cached(name)), START)
    for name in "ab":
        tracker.observe(Change(cached(name), None), START)
    tracker.observe(Change(None, cached("a")), START)
    assert [*problems(tracker)] == ["b"] and problems(tracker)["b"].is_down
    tracker.observe(Change(cached("c"), None), START + GONE_FOR + timedelta(seconds=1))
    assert [*problems(tracker)] == ["c"]


def test_a_cache_that_loses_its_right_loses_no_node():
    tracker = NodeTracker()
    tracker.observe(Change(None, cached(ready="Unknown")), START)
    tracker.observe(Change(cached(ready="Unknown"), None), START, deleted=False)
    assert not problems(tracker)
