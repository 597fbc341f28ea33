"""How often the true cause of a failure is named, by the agent and by plain torchrun's summary."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.contenders import OURS
from tests.workloads.causes import trial
from tests.workloads.causes.case import Score
from tests.workloads.causes.catalog import RUNS

NAME = "causes"
TORCHRUN = "torchrun"
CONTENDERS = (OURS, TORCHRUN)
TARGET = 0.95

Record = dict[str, Any]
"""One run: its name, what was said, its score and its cost."""


def select(contender: str, pattern: re.Pattern[str]) -> list[str]:
    return [
        name
        for name in filter(pattern.search, RUNS)
        if contender == OURS or (RUNS[name][0].launcher.is_torchrun and RUNS[name][0].is_fault)
    ]


def measure(
    contender: str, names: list[str], records: list[Record], again: bool, keep: Callable[[], None]
) -> list[str]:
    """Adds the runs that `records` lacks, and returns those that could not be carried out."""
    if again:
        records[:] = [each for each in records if each["name"] not in names]
    done, failed = {each["name"] for each in records}, []
    for name in (name for name in names if name not in done):
        try:
            records.append(_run(contender, name))
        except Exception:  # The other cases still run.
            traceback.print_exc()
            failed.append(f"{name}, {contender}")
        keep()
    return failed


def _run(contender: str, name: str) -> Record:
    directory = Path(tempfile.mkdtemp(prefix="causes-"))
    start, cpu = time.monotonic(), sum(os.times()[:4])
    outcome = asyncio.run(trial.run(*RUNS[name], directory, agent=contender == OURS))
    cost = {"seconds": time.monotonic() - start, "cpu": sum(os.times()[:4]) - cpu}
    if outcome.score.perfect or contender != OURS:
        shutil.rmtree(directory)
    result = f"missed, see {directory}/log" if directory.exists() else f"rank {outcome.said.rank}"
    took = "{seconds:.0f} s, {cpu:.0f} s of CPU".format(**cost)
    print(f"{name}, {contender} ({took}): {result}", file=sys.stderr)
    return {"name": name, "said": asdict(outcome.said), "score": asdict(outcome.score)} | cost


def text(results: dict[str, list[Record]]) -> str:
    ours, theirs = ([r for r in results.get(name, ()) if r["name"] in RUNS] for name in CONTENDERS)
    faults = [each for each in ours if RUNS[each["name"]][0].is_fault]
    compared = {each["name"] for each in theirs}
    groups = {
        "All faults": faults,
        "Those under torchrun": [each for each in faults if each["name"] in compared],
        "The same, torchrun's own summary": theirs,
        "Healthy jobs": [each for each in ours if each not in faults],
    }
    cpu = sum(each["cpu"] for each in ours)
    lines = [
        "## Causes\n",
        "| | Runs | Right rank | Right line | Both | Right category | Wrong blames |",
        "|---|--:|--:|--:|--:|--:|--:|",
        *(
            _row(what, records, records is not theirs)
            for what, records in groups.items()
            if records
        ),
        f"\nOurs has made {len(ours)} of {len(RUNS)} runs, in {cpu:.0f} s of CPU.",
    ]
    if len(ours) == len(RUNS):
        right = sum(each["score"]["rank"] and each["score"]["line"] for each in faults)
        met = right >= TARGET * len(faults) and not any(r["score"]["wrong_blame"] for r in ours)
        result = "met" if met else "**missed**"
        lines.append(f"The right rank and line in {TARGET:.0%}, and no wrong blame: {result}.")
    return "\n".join([*lines, *_misses(ours)])


def _row(what: str, records: list[Record], has_categories: bool) -> str:
    scores = [Score(**each["score"]) for each in records]

    def share(holds: Callable[[Score], bool]) -> str:
        count = sum(map(holds, scores))
        return f"{count} ({count / len(scores):.0%})"

    cells = (
        *(what, len(scores), share(lambda s: s.rank), share(lambda s: s.line)),
        *(share(lambda s: s.rank and s.line), share(lambda s: s.category) * has_categories),
        sum(each.wrong_blame for each in scores),
    )
    return f"| {' | '.join(map(str, cells))} |"


def _misses(records: list[Record]) -> Iterator[str]:
    for record in records:
        if not (score := Score(**record["score"])).perfect:
            case, order = RUNS[record["name"]]
            wrong = [part for part in ("rank", "line", "category") if not getattr(score, part)]
            yield f"\n{record['name']}: {', '.join(['WRONG BLAME'] * score.wrong_blame + wrong)}"
            yield f"  said:  {record['said'] | {'message': record['said']['message'][:400]}}"
            yield f"  right: {case.right_answer(order)}"
