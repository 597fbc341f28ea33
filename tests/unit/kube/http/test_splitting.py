"""Lists that come in one answer, cut at any place."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training_operator.kube.errors import KubeError
from training_operator.kube.http import splitting
from training_operator.kube.http.splitting import read_streamed_list

# Objects that hold what looks like the beginning of the next one.
VALUES = st.recursive(
    st.sampled_from([1, "é", ',{"metadata":', '"items":[', "\\"]),
    lambda inner: st.lists(st.fixed_dictionaries({"metadata": inner}), max_size=4),
    max_leaves=20,
)


def read(body, size, monkeypatch, decoded=None):
    async def chunks():
        for start in range(0, len(body), size):
            if decoded is not None:
                decoded.append(None)
            yield body[start : start + size]

    def decode(raw):
        if decoded is not None:
            decoded.append(bytes(raw))
        return msgspec.json.decode(raw)

    monkeypatch.setattr(splitting, "BATCH_BYTES", size)
    return asyncio.run(read_streamed_list(chunks(), decode, "Pod"))


def answer(items, *, version_first=True):
    parts = [("metadata", {"resourceVersion": "7"}), ("items", items)]
    return json.dumps(dict(parts[:: 1 if version_first else -1]), separators=",:").encode()


@given(st.lists(VALUES, max_size=12), st.integers(1, 200), st.booleans())
def test_the_objects_are_the_same_wherever_the_answer_is_cut(values, size, version_first):
    items = [{"metadata": {"name": str(n)}, "spec": value} for n, value in enumerate(values)]
    with pytest.MonkeyPatch.context() as monkeypatch:
        listing = read(answer(items, version_first=version_first), size, monkeypatch)
    assert (listing.objects, listing.version) == (items, "7")


def test_objects_are_decoded_while_the_rest_is_on_its_way(monkeypatch):
    order = []
    read(answer([{"metadata": {"name": str(n)}} for n in range(100)]), 100, monkeypatch, order)
    assert sum(map(bool, order[: len(order) // 2])) > 40


def test_an_answer_that_ends_early_is_no_list(monkeypatch):
    body = answer([{"metadata": {"name": str(n)}} for n in range(9)])
    for end in range(len(body)):
        with pytest.raises(KubeError, match="no list"):
            read(body[:end], 40, monkeypatch)


def test_text_that_cannot_be_cut_is_not_gathered_without_end(monkeypatch):
    monkeypatch.setattr(splitting, "MAX_PAGE_BYTES", 500)
    with pytest.raises(KubeError, match="cannot tell the objects"):
        read(answer([{"metadata": "x" * 1000}]), 100, monkeypatch)
