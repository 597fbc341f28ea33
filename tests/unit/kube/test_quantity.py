from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training_operator.kube.quantity import format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("500m", Fraction(1, 2)), (2, 2), (0.1, Fraction(1, 10)), (1e-07, Fraction(1, 10**7)),
        ("1.5Gi", 3 * 2**29), ("1E", 10**18), ("1E3", 1000), ("1Ei", 2**60), ("+.5k", 500),
        ("5.", 5), ("-1u", Fraction(-1, 10**6)), ("0.1n", Fraction(1, 10**9)), ("9Ei", 2**63 - 1),
    ],
)  # fmt: skip
def test_quantities_are_read_exactly(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize(
    "text",
    ["", "Gi", "1GB", "1K", "1 Gi", "1e", "1e3m", "1/2", "1_0", "٣", "1e999999999", True, None],
)
def test_what_is_no_quantity_is_named_in_the_error(text):
    with pytest.raises(ValueError, match=f"{text!r} is not a quantity"):
        parse_quantity(text)


@pytest.mark.parametrize(
    ("text", "resource", "canonical"),
    [
        ("1.5", "cpu", "1500m"), ("1024", "cpu", "1024"), ("2000", "example.com/gpu", "2k"),
        ("1.25Gi", "memory", "1280Mi"), ("2G", "memory", "2G"), ("2048Ki", "hugepages-2Mi", "2Mi"),
        ("0Gi", "memory", "0"), ("-0.5", "", "-500m"),
    ],
)  # fmt: skip
def test_quantities_are_written_canonically(text, resource, canonical):
    assert format_quantity(parse_quantity(text), resource) == canonical


@settings(derandomize=True, deadline=None)
@given(st.integers(-(2**31), 2**31), st.sampled_from([Fraction(1, 10**9), 1, 1000, 2**20]))
def test_writing_a_quantity_loses_nothing(count, unit):
    assert parse_quantity(format_quantity(Fraction(count * unit), "memory")) == count * unit
