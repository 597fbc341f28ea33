"""Prints the tables and draws the chart of docs/performance.md, and says which targets are met."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.contenders import OURS
from benchmarks.figures import LIMIT, Results, Row, remarks, rows

_BLUE, _GREY = "#1f6feb", "#9aa4af"
_COLUMNS = 3


def text(results: Results) -> str:
    """The targets come last, since they are for developers and stay out of the manual."""
    measured = [row for row in rows(results) if row.ours is not None]
    compared = [row for row in measured if _is_compared(row)]
    # A figure with no comparison gets one line, and only if it has no other.
    named = {row.what for row in compared}
    alone = {row.what: row for row in measured if row.what not in named}
    rest = [row for row in measured if row in compared or alone.get(row.what) is row]
    sections = (
        "## The chart's figures",
        _table(_headlines(results)),
        "## Other figures",
        _table(row for row in rest if not (row.headline and _is_compared(row))),
        *remarks(results),
        "## Targets",
        "\n".join(_targets(measured)),
    )
    return "\n\n".join(sections)


def _is_compared(row: Row) -> bool:
    return row.ours is not None and row.theirs is not None and row.against != LIMIT


def _headlines(results: Results) -> list[Row]:
    return [row for row in rows(results) if row.headline and _is_compared(row)]


def _table(chosen: Iterable[Row]) -> str:
    lines = ["| Figure | Ours | Compared with | Ratio |", "|---|--:|---|--:|"]
    for row in chosen:
        theirs = ratio = ""
        if _is_compared(row):
            theirs = f"{row.against}: {row.show(row.theirs)}"
            ratio = _ratio(row)
        lines.append(f"| {row.what} | {row.show(row.ours)} | {theirs} | {ratio} |")
    return "\n".join(lines)


def _ratio(row: Row) -> str:
    if not row.theirs:
        return ""
    ratio = row.ours / row.theirs
    return f"{ratio:.2f}" if ratio >= 0.01 else f"{ratio:.1g}"


def _targets(measured: Iterable[Row]) -> Iterator[str]:
    yield "| Figure | Ours | At most | Result |\n|---|--:|---|---|"
    for row in measured:
        if row.limit is not None and row.theirs is not None:
            most = row.show(row.limit * row.theirs)
            if row.against != LIMIT:
                most += f" ({row.limit:.3g} of {row.against}; ours is {_ratio(row)})"
            result = "met" if row.ours <= row.limit * row.theirs else "**missed**"
            yield f"| {row.what} | {row.show(row.ours)} | {most} | {result} |"


def chart(results: Results, path: Path) -> None:
    """One panel for each figure. Raises ValueError if none has been measured."""
    import matplotlib.pyplot as plt

    if not (chosen := _headlines(results)):
        raise ValueError("there is nothing to draw: no figure has its comparison yet")
    lines = math.ceil(len(chosen) / _COLUMNS)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9.5})
    figure = plt.figure(figsize=(10, 0.35 + 1.15 * lines), layout="constrained")
    figure.get_layout_engine().set(hspace=0.15, wspace=0.04)
    figure.supxlabel("Shorter is better. Each panel has its own scale.", size=9, color="#57606a")
    for number, row in enumerate(chosen, 1):
        plot = figure.add_subplot(lines, _COLUMNS, number)
        values = {OURS: row.ours, row.against: row.theirs}
        bars = plot.barh([1, 0], list(values.values()), color=[_BLUE, _GREY], height=0.75)
        plot.bar_label(bars, [f"{who}: {row.show(v)}" for who, v in values.items()], padding=4)
        plot.set_title(row.what, loc="left", size=9.5, weight="bold")
        plot.set_xlim(0, 2.3 * max(values.values()))  # Leaves room for the labels.
        plot.set_axis_off()
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})
