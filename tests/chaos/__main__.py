"""`python -m tests.chaos`: a chaos run of any size. See docs/contributing.md."""

import argparse
import dataclasses
import gc
import shutil
import signal
import sys
import tempfile

from tests.chaos.observer import Violation
from tests.chaos.run import Size, faults, run

FAULTS_PER_JOB = 1


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    parser.add_argument("--seed", type=int, default=1)
    for field in dataclasses.fields(Size):
        flag = f"--{field.name.replace('_', '-')}"
        parser.add_argument(flag, type=field.type, default=field.default, help="%(default)s")
    options = vars(parser.parse_args())
    seed, directory = options.pop("seed"), tempfile.mkdtemp(prefix="chaos-")
    size = Size(**options)
    print(f"seed {seed}, {size}\nlogs: {directory}", flush=True)
    gc.set_threshold(100_000)  # The history only grows, so there is little to collect.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the managers are stopped.
    try:
        figures = run(directory, seed, size, _show_progress)
    except Violation as violation:
        sys.exit(f"VIOLATION: {violation}")
    shutil.rmtree(directory)
    for name, count in sorted(figures.items()):
        print(f"{count:7}  {name}")
    print(f"{faults(figures):7}  injected faults, and no violation")
    if faults(figures) < FAULTS_PER_JOB * size.jobs:
        sys.exit("that is too few faults to show anything")


def _show_progress(figures):
    kills = figures["SIGKILLs of the leader"]
    print(f"{figures['jobs']} jobs, {kills} kills, {faults(figures)} faults", flush=True)


main()
