import argparse

import pytest

from training_operator.client.values import seconds


def test_a_duration_is_seconds_or_has_units():
    assert [seconds(text) for text in ("0", "90", "90s", "1h30m", "2d")] == [
        0,
        90,
        90,
        5400,
        172800,
    ]


@pytest.mark.parametrize("text", ["", "-1", "1.5s", "5ms", "1h30", "soon", "9" * 400])
def test_anything_else_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match="is not a duration"):
        seconds(text)
