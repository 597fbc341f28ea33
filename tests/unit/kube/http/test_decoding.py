import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training_operator.kube.errors import ApiError, KubeError, api_error
from training_operator.kube.http import decoding
from training_operator.kube.http.decoding import (
    MAX_DEPTH,
    cut,
    decode,
    identify,
    is_deeper,
    shallow,
)
from training_operator.kube.http.paging import read_list
from training_operator.kube.objects import Key
from training_operator.kube.quantity import parse_quantity

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
TEXT = st.text('[]{}"\\,:a\n')
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=12,
)
POISONS = {
    "deep lists": b"[" * 9000 + b"]" * 9000,
    "deep mappings": b'{"f:a":' * 1200 + b"{}" + b"}" * 1200,
    "just too deep": b"[" * MAX_DEPTH + b"]" * MAX_DEPTH,
    "half a surrogate pair": rb'["\ud800"]',
    "not UTF-8": b'["\xff"]',
    "a huge number": b"[1e999999]",
}


def depth_of(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0


def down_to(value, depth):
    if isinstance(value, dict):
        return {key: down_to(each, depth - 1) for key, each in value.items()} if depth else None
    if isinstance(value, list):
        return [down_to(each, depth - 1) for each in value] if depth else None
    return value


def item(name, extra=b"1"):
    return b'{"metadata":{"managedFields":%b,"namespace":"ns","name":"%b"}}' % (extra, name)


async def listed(body):
    async def fetch(paging, max_bytes):
        return body

    return await read_list(fetch, lambda raw: decode(raw, dict), "Pod")


@seeded
@given(VALUES, st.integers(0, 4), st.integers(1, 9))
def test_measuring_and_cutting_agree_with_a_real_parser(value, depth, chunk):
    text = json.dumps(value).encode()
    assert is_deeper(text, depth) == (depth_of(value) > depth)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_CHUNK", chunk)
        assert json.loads(shallow(text, depth)) == down_to(value, depth)


@seeded
@given(st.binary() | TEXT.map(str.encode), st.sampled_from([b"", *POISONS.values()]))
def test_any_bytes_are_cut_without_loss_and_never_crash_a_reader(noise, poison):
    text = noise + poison + noise
    assert b"".join(cut(text, 2)) == text
    assert identify(text).name == ""
    assert isinstance(api_error(500, text), ApiError)


def test_the_limit_of_depth_is_exact():
    assert decode(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH, list)
    with pytest.raises(msgspec.DecodeError, match="nested more than 100 levels"):
        decode(b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), list)


@pytest.mark.parametrize("poison", POISONS.values(), ids=POISONS)
async def test_an_unreadable_object_is_named_and_fails_no_list(poison, caplog):
    assert identify(item(b"bad", poison)).key == Key("ns", "bad")
    items = b",".join([item(b"a"), item(b"bad", poison), item(b"b")])
    listing = await listed(b'{"items":[%b],"metadata":{"resourceVersion":"7"}}' % items)
    assert [each["metadata"]["name"] for each in listing.objects] == ["a", "b"]
    assert listing.version == "7"
    assert "ignoring Pod ns/bad" in caplog.text


@pytest.mark.parametrize("body", [b"", b"[]", b'{"items":[{', b'{"items":7}', b"[" * 9000])
async def test_an_answer_that_is_no_list_is_an_error(body):
    with pytest.raises(KubeError, match="no list"):
        await listed(body)


@seeded
@given(st.text("0123456789.eE+-KMGimn"), st.sampled_from([1, 70, 5000]))
def test_a_quantity_is_refused_or_of_a_size_that_is_quick_to_work_with(text, repeats):
    try:
        size = abs(parse_quantity(text * repeats))
    except ValueError as error:
        assert "is not a quantity" in str(error)
    else:
        assert size < 10**1100
