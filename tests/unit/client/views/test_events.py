import msgspec

from tests.support.stored_jobs import at, stamp
from training_operator.client.views.events import JobEvent, event_rows


def event(pod, time, message, type="Warning", **fields):
    about = {"involvedObject": {"name": pod}, "metadata": {"creationTimestamp": stamp(time)}}
    return msgspec.convert({"type": type, "message": message, **about, **fields}, JobEvent)


def test_pods_share_a_row_unless_their_warnings_differ():
    repeated = {"count": 7, "lastObservedTime": stamp(20)}
    events = [
        event("a", 1, "from an earlier job of this name"),
        event("other", 11, "of another job"),
        *(event(pod, 12, f"pulled on node-of-{pod}", "Normal") for pod in "ab"),
        event("a", 13, "no node fits", series=repeated, lastTimestamp=None),
        event("b", 14, "no volume"),
    ]
    rows = event_rows([event("job", 15, "created")], events, {"a", "b"}, since=at(10))
    assert [(row.latest.message, row.times, row.pods) for row in rows] == [
        ("no node fits", 7, ["a"]),
        ("created", 1, []),
        ("no volume", 1, ["b"]),
        ("pulled on node-of-a", 2, ["a", "b"]),
    ]
