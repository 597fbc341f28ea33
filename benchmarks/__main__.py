"""Runs the scenarios, each contender in turn, and prints the tables."""

import argparse
import asyncio
import json
import os
import re
import sys
import time
import traceback
from dataclasses import fields
from itertools import product
from pathlib import Path

import uvloop

from benchmarks import report
from benchmarks.cluster import fresh_cluster
from benchmarks.contenders import OURS, Peers
from benchmarks.figures import Results
from benchmarks.scenarios import RECOVERIES, SCENARIOS, causes, recovery, restart, steps, verbs
from benchmarks.trial import Figures, Trial

PATIENCE_SECONDS = 900
SELF_CONTAINED = (
    restart.SELF_CONTAINED | steps.SELF_CONTAINED | {"verbs": lambda peers: verbs.verbs()}
)
CONTENDERS = {name: each[1] for name, each in SCENARIOS.items()} | dict.fromkeys(
    SELF_CONTAINED, (OURS,)
)
CONTENDERS |= {name: each[1] for name, each in RECOVERIES.items()}
CONTENDERS[causes.NAME] = causes.CONTENDERS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--go", type=Path, help="the Go operator's binary; without it, no Go rows")
    parser.add_argument("--trainer", type=Path, help="Trainer's binary; needs the next two")
    parser.add_argument("--jobset", type=Path, help="JobSet's binary")
    parser.add_argument("--jobset-crd", type=Path, help="JobSet's CRD")
    parser.add_argument("--jobset-agent", type=Path, help="JobSet's in-place restart agent")
    parser.add_argument("--ft-launcher", type=Path, help="bin/ft_launcher of a `pip --target`")
    parser.add_argument("--scale", type=float, default=1, help="shrinks a scenario, to try it out")
    parser.add_argument("--runs", type=int, default=3, help="with 0, it only reports")
    parser.add_argument("--scenario", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--contender", action="append", help="default: all")
    parser.add_argument("--case", type=re.compile, default="", help="selects the runs of `causes`")
    parser.add_argument("--results", type=Path, help="keeps each run, and goes on from those kept")
    parser.add_argument("--again", action="store_true", help="replaces the chosen runs' results")
    parser.add_argument("--chart", type=Path, help="where to draw the chart")
    args = parser.parse_args()
    files = {field.name: getattr(args, field.name) for field in fields(Peers)}
    for name, file in files.items():
        if file and not file.is_file():
            parser.error(f"--{name.replace('_', '-')}: {file} is not a file")
    args.peers = Peers(**{name: file and file.resolve() for name, file in files.items()})
    if args.jobset_agent and not (args.jobset and args.jobset_crd):
        parser.error("--jobset-agent needs --jobset and --jobset-crd")
    if args.scale != 1 and args.results:
        parser.error("--scale gives figures that must not be kept among others with --results")
    args.scenario = args.scenario or list(CONTENDERS)
    known = {name for scenario in args.scenario for name in CONTENDERS[scenario]}
    if unknown := set(args.contender or ()) - known:
        parser.error(f"--contender: {unknown.pop()} is not among {', '.join(sorted(known))}")
    if not causes.select(OURS, args.case):
        parser.error(f"--case: no run's name matches {args.case.pattern}")
    if (
        args.runs
        and {"restart", "recovery-node", "fewer-pods"} & set(args.scenario)
        and os.geteuid() != 0
    ):
        parser.error("restart, recovery-node and fewer-pods need root; name others with --scenario")
    return args


async def measure(scenario: str, name: str, peers: Peers, scale: float) -> Figures:
    if scenario in RECOVERIES:
        return await RECOVERIES[scenario][0](recovery.Contender(name, scale, peers))
    if scenario in SELF_CONTAINED:
        return await asyncio.wait_for(SELF_CONTAINED[scenario](peers), PATIENCE_SECONDS)
    async with asyncio.timeout(PATIENCE_SECONDS), fresh_cluster() as cluster:
        return await SCENARIOS[scenario][0](Trial(cluster, name, peers, scale))


def main() -> int:
    args = parse()
    kept = args.results and args.results.exists()
    results: Results = json.loads(args.results.read_text()) if kept else {}
    chosen = [
        (scenario, name)
        for scenario in args.scenario
        for name in CONTENDERS[scenario]
        if args.peers.can_run(name) and name in (args.contender or [name])
    ]

    def keep() -> None:
        if args.results:
            args.results.write_text(json.dumps(results, indent=1) + "\n")

    failed = []
    for name in [name for scenario, name in chosen if scenario == causes.NAME]:
        chosen.remove((causes.NAME, name))
        if args.runs:
            runs = results.setdefault(causes.NAME, {}).setdefault(name, [])
            failed += causes.measure(name, causes.select(name, args.case), runs, args.again, keep)
    for scenario, name in chosen if args.again else ():
        results.get(scenario, {}).pop(name, None)
    for run, (scenario, name) in product(range(args.runs), chosen):
        runs, start = results.setdefault(scenario, {}).setdefault(name, []), time.monotonic()
        if len(runs) > run or f"{scenario}, {name}" in failed:
            continue
        try:
            runs.append(uvloop.run(measure(scenario, name, args.peers, args.scale)))
        except Exception:  # The other scenarios still run.
            traceback.print_exc()
            failed.append(f"{scenario}, {name}")
            continue
        figures = ", ".join(f"{key} {value:.4g}" for key, value in runs[-1].items())
        print(f"{scenario}, {name} ({time.monotonic() - start:.0f} s): {figures}", file=sys.stderr)
        keep()
    if results.keys() != {causes.NAME}:
        print(report.text(results))
    if causes.NAME in results:
        print(causes.text(results[causes.NAME]))
    if args.chart:
        report.chart(results, args.chart)
    if failed:
        print(f"failed: {'; '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
