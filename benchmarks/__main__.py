"""Runs the scenarios, each contender in turn, and prints the table."""

import argparse
import asyncio
import json
import os
import sys
from dataclasses import fields
from pathlib import Path

import uvloop

from benchmarks import report
from benchmarks.cluster import fresh_cluster
from benchmarks.contenders import OURS, Peers
from benchmarks.recovery import SELF_CONTAINED
from benchmarks.scenarios import SCENARIOS
from benchmarks.trial import Figures, Trial

PATIENCE_SECONDS = 3600
CONTENDERS = {name: each[1] for name, each in SCENARIOS.items()} | dict.fromkeys(
    SELF_CONTAINED, (OURS,)
)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--go", type=Path, help="the Go operator's binary; without it, no Go rows")
    parser.add_argument("--trainer", type=Path, help="Trainer's binary; needs the next two")
    parser.add_argument("--jobset", type=Path, help="JobSet's binary")
    parser.add_argument("--jobset-crd", type=Path, help="JobSet's CRD")
    parser.add_argument("--scale", type=float, default=1, help="shrinks a scenario, to try it out")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scenario", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--contender", action="append", help="default: all")
    parser.add_argument("--results", type=Path, help="keeps each run, and goes on from those kept")
    parser.add_argument("--chart", type=Path, help="where to draw the chart")
    args = parser.parse_args()
    files = {field.name: getattr(args, field.name) for field in fields(Peers)}
    for name, file in files.items():
        if file and not file.is_file():
            parser.error(f"--{name.replace('_', '-')}: {file} is not a file")
    args.peers = Peers(**{name: file and file.resolve() for name, file in files.items()})
    if args.scale != 1 and args.results:
        parser.error("--scale gives figures that must not be kept among others with --results")
    args.scenario = args.scenario or list(CONTENDERS)
    if "recovery" in args.scenario and os.geteuid() != 0:
        parser.error("the scenario recovery needs root; name the others with --scenario")
    return args


async def measure(scenario: str, name: str, peers: Peers, scale: float) -> Figures:
    if scenario in SELF_CONTAINED:
        return await asyncio.wait_for(SELF_CONTAINED[scenario](), PATIENCE_SECONDS)
    async with asyncio.timeout(PATIENCE_SECONDS), fresh_cluster() as cluster:
        return await SCENARIOS[scenario][0](Trial(cluster, name, peers, scale))


def main() -> None:
    args = parse()
    kept = args.results and args.results.exists()
    results: report.Results = json.loads(args.results.read_text()) if kept else {}
    for run in range(args.runs):
        for scenario in args.scenario:
            for name in CONTENDERS[scenario]:
                runs = results.setdefault(scenario, {}).setdefault(name, [])
                absent = not args.peers.can_run(name)
                if len(runs) > run or absent or name not in (args.contender or [name]):
                    continue
                runs.append(uvloop.run(measure(scenario, name, args.peers, args.scale)))
                figures = ", ".join(f"{key} {value:.4g}" for key, value in runs[-1].items())
                print(f"{scenario}, {name}: {figures}", file=sys.stderr)
                if args.results:
                    args.results.write_text(json.dumps(results, indent=1) + "\n")
    print(report.table(results))
    if args.chart:
        report.chart(results, args.chart)


if __name__ == "__main__":
    main()
