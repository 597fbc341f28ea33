"""Measures a controller beside the same one in kopf, and an informer beside SharedInformer."""

import argparse
import statistics
import sys
import time
from itertools import product

import uvloop

from benchmarks.library.scenarios import SCENARIOS

TARGET = 1 / 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.library", description=__doc__)
    parser.add_argument("--objects", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="default: all")
    args = parser.parse_args()
    if min(args.objects, args.runs) < 1:
        parser.error("--objects and --runs must be at least 1")

    for scenario in args.scenario or SCENARIOS:
        measure, contenders = SCENARIOS[scenario]
        runs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
        for _, name in product(range(args.runs), contenders):
            start = time.monotonic()
            runs[name].append(uvloop.run(measure(name, args.objects)))
            took = time.monotonic() - start
            print(f"{scenario}, {name} ({took:.0f} s): {runs[name][-1]}", file=sys.stderr)
        print(f"\n{scenario}, {args.objects:,} objects. The target is a ratio of {TARGET:.2f}.\n")
        print_table(runs)


def print_table(runs: dict[str, list[dict[str, float]]]) -> None:
    """Medians. Each of ours is followed by its ratio to the peer's, which is the last column."""
    print(f"| | {' | '.join(runs)} |\n|---|{'---|' * len(runs)}")
    for figure in next(iter(runs.values()))[0]:
        *ours, theirs = (statistics.median(run[figure] for run in each) for each in runs.values())
        cells = [f"{value:.1f} ({value / theirs:.2f})" for value in ours]
        print(f"| {figure} | {' | '.join(cells)} | {theirs:.1f} |")


if __name__ == "__main__":
    main()
