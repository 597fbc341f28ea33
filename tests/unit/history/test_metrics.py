"""The counters of goodput, at times that the test chooses."""

from datetime import timedelta

import pytest
from prometheus_client import CollectorRegistry, Counter

from tests.support.world import START
from training_operator.history.metrics import (
    MAX_IDLE_NAMESPACES,
    MAX_NODES,
    AcceleratorSeconds,
    NodeFailureCounter,
)
from training_operator.history.records import Usage
from training_operator.kube.objects import Meta
from training_operator.model.status import TimeSpent

JOB = Meta(name="j", namespace="ns", uid="u")


def at(seconds):
    return START + timedelta(seconds=seconds)


def usage(accelerators, phase, since, **totals):
    return Usage(accelerators, TimeSpent(phase=phase, since=at(since), **totals).seconds)


@pytest.fixture
def counter():
    labels, registry = ("namespace", "phase"), CollectorRegistry()
    used = AcceleratorSeconds("used", "", labels, registry=registry)
    used.retracted = Counter("retracted", "", labels, registry=registry)
    return used


def scrape(counter, seconds):
    counter.bring_up_to(at(seconds))
    samples = super(AcceleratorSeconds, counter).collect()[0].samples
    return {
        tuple(s.labels.values()): s.value for s in samples if s.name == "used_total" and s.value
    }


def test_it_grows_between_syncs_at_the_size_of_the_time_until_the_job_is_deleted(counter):
    counter.follow(JOB, usage(8, "running", 10, queued=10), at(10), new=True)
    assert scrape(counter, 110) == {("ns", "queued"): 80, ("ns", "running"): 800}
    counter.follow(JOB, usage(2, "running", 210, queued=10, running=200), at(210), new=False)
    counter.forget(JOB, at(310))
    assert scrape(counter, 9999) == {("ns", "queued"): 80, ("ns", "running"): 1800}


def test_a_new_leader_does_not_count_the_past_again(counter):
    counter.follow(JOB, usage(8, "running", 10, queued=10), at(5000), new=False)
    assert scrape(counter, 5001) == {("ns", "running"): 8}


def test_what_turns_out_to_be_lost_is_retracted_while_running_counts_on(counter):
    counter.follow(JOB, usage(1, "running", 0), at(0), new=True)
    assert scrape(counter, 100) == {("ns", "running"): 100}
    counter.follow(JOB, usage(1, "running", 100, running=40, recovering=60), at(100), new=False)
    assert scrape(counter, 150) == {("ns", "running"): 150, ("ns", "recovering"): 60}
    samples = counter.retracted.collect()[0].samples
    retracted = {s.labels["phase"]: s.value for s in samples if s.name == "retracted_total"}
    assert retracted == {"queued": 0, "starting": 0, "running": 60, "recovering": 0, "redone": 0}


def test_the_series_of_namespaces_without_jobs_are_bounded(counter):
    counter.follow(JOB, usage(1, "running", 0), at(0), new=True)
    for index in range(600):
        job = Meta(name="j", namespace=f"n{index}", uid="u")
        counter.follow(job, usage(1, "running", 0), at(0), new=True)
        if index > 300:  # The first come and go between two scrapes.
            counter.bring_up_to(at(1))
        counter.forget(job, at(1))
    recent = {f"n{index}" for index in range(600 - MAX_IDLE_NAMESPACES, 600)}
    assert {namespace for namespace, _ in scrape(counter, 1)} == {"ns", *recent}


def test_only_the_nodes_with_the_latest_failures_have_a_series():
    counter = NodeFailureCounter("failed", "", ("node",), registry=CollectorRegistry())
    for index in range(3 * MAX_NODES):
        counter.count(f"n{index}")
        counter.count("worst")
    samples = [each for each in counter.collect()[0].samples if each.name == "failed_total"]
    assert len(samples) == MAX_NODES
    assert [each.value for each in samples if each.labels["node"] == "worst"] == [3 * MAX_NODES]
