import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training_operator.client.log_lines import BAR_SECONDS, LONGEST_LINE, LogSplitter, readable

FIRST, SECOND = (b"2030-01-01T00:00:00.%09dZ " % n for n in (1, 2))


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("\r 1%\r50%\r100%", "100%"),
        ("windows\r", "windows"),
        ("50%\r    \r", "50%"),
        ("\r\x1b[32m 5%\x1b[0m\x1b[K\x1b[A", " 5%"),
        ("\x1b]0;title\x07", "\x1b]0;title\x07"),
    ],
)
def test_a_line_is_its_last_drawing_without_colours(line, shown):
    assert readable(line) == shown


def test_a_bar_that_never_ends_its_line_is_shown_now_and_then():
    splitter = LogSplitter()
    shown = list(splitter.feed(FIRST, 0))
    for second in range(3 * BAR_SECONDS):
        shown += splitter.feed(b"\rstep %d" % second + b" " * 10_000, second)
    shown += splitter.feed(b"\n", 3 * BAR_SECONDS)
    assert [line.strip() for line in shown] == ["step 0", "step 10", "step 20", "step 29"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("aé \r", max_size=12), min_size=1, max_size=3), st.integers(1, 9))
def test_finished_lines_do_not_depend_on_how_the_bytes_arrive(lines, size):
    data = b"".join(FIRST + line.encode() + b"\n" for line in lines)
    splitter, before_any_bar_is_due = LogSplitter(), -1
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    shown = [line for chunk in chunks for line in splitter.feed(chunk, before_any_bar_is_due)]
    assert shown == [readable(line) for line in lines]


def test_lines_of_an_earlier_response_and_the_kubelets_errors_are_dropped():
    splitter = LogSplitter(FIRST.decode().strip())
    data = FIRST + b"old\nunable to retrieve logs\n" + SECOND + b"new \xff"
    assert [*splitter.feed(data, 0), *splitter.end()] == ["new \ufffd"]
    assert splitter.read_until == SECOND.decode().strip()


def test_an_endless_line_is_shown_in_parts_and_loses_nothing():
    splitter = LogSplitter()
    parts = [line for chunk in (FIRST, *[b"x" * 50_000] * 5) for line in splitter.feed(chunk, 0)]
    parts += splitter.end()
    assert "".join(parts) == "x" * 250_000 and max(map(len, parts)) < 2 * LONGEST_LINE


def test_stamps_are_compared_as_times_whatever_the_nodes_zone():
    splitter = LogSplitter(FIRST.decode().strip())
    data = (
        b"2030-01-01T08:00:00.000000001+08:00 old\n"
        b"2030-01-01T08:00:00.5+08:00 east\n"
        b"2029-12-31T16:30:01-07:30 west\n"
    )
    assert list(splitter.feed(data, 0)) == ["east", "west"]
    assert splitter.read_until == "2030-01-01T00:00:01.000000000Z"
