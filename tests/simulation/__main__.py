"""`python -m tests.simulation`: many schedules, or the story of one. See docs/faults.md."""

import argparse
import gc
import os
import sys
from collections import Counter
from multiprocessing import Pool

from tests.simulation.schedule import Schedule
from tests.simulation.world import Violation


def outcome(seed):
    try:
        schedule = Schedule(seed).run()
    except Violation as violation:
        return Counter(violations=1), f"seed {seed}: {violation}"
    status = schedule.world.status
    return Counter(
        schedules=1,
        faults=schedule.faults,
        disruptions=schedule.disturbances,
        retries=status.get("restarts", 0),
        succeeded=int(schedule.world.succeeded),
    ), None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--tell", type=int, metavar="SEED", help="print one schedule's story")
    options = parser.parse_args()
    if options.tell is not None:
        schedule = Schedule(options.tell)
        try:
            schedule.run()
        finally:
            print(schedule.story())
        return
    gc.freeze()  # Collections then skip all that was imported.
    totals, seeds = Counter(), range(options.first, options.first + options.schedules)
    with Pool(options.processes) as pool:
        for figures, violation in pool.imap_unordered(outcome, seeds, chunksize=50):
            totals.update(figures)
            if violation:
                print(violation, flush=True)
    print(", ".join(f"{count} {name}" for name, count in totals.items()))
    sys.exit(1 if totals["violations"] else 0)


if __name__ == "__main__":
    main()
