"""`python -m tests.simulation`: many schedules, or the story of one.

Most faults of a restart lie in the order of events. So this runs the agent's state machine against
the real planner and mailbox, in virtual time, on pods, batch Jobs and JobSet. It models the kubelet
with its probes, the Job and JobSet controllers, the manager's caches and the ranks.

A schedule is a job of two or three pods under `restartScope: Job`, and up to four of these:

- A rank raises, stays alive after raising, hangs, crashes while a peer saves, or raises after the
  last step.
- Several pods are killed, or one is evicted, shut down with its node, removed at once or cut off.
- A node dies, with or without its Node, is cut off or loses its kubelet for up to 200 s, gets a
  termination notice, or is cordoned.
- The job is suspended or cancelled, passes its deadline, or loses its agent or `restartInPlace`.
- The manager or the API server is away for up to a minute, or the manager dies between two writes.

Each watch is up to 1 s late and each pod status up to 2.5 s. In a third of the schedules, 5% of the
agents' requests and answers are lost. These must always hold:

1. Two attempts never run together, and no agent starts after the end or during a suspend.
2. A fault costs at most one retry, and a disruption none. The history lists only attempts that were
allowed to run.
3. Succeeded means that the ranks of one attempt finished the work.
4. A healthy job is never restarted, and no healthy rank or node is blamed.
5. Once the faults stop, the job ends.
6. No agent kills a rank that is saving.
7. A rank that was lost with its node outlasts its attempt only with no peer left, and stops when
the node is back.

The peers' errors may cost a retry in two cases. A pod that comes and goes before any manager has
seen its attempt start leaves no trace. And a silent node is not missed until it is not ready, if
the manager has never heard its agent or the kubelet restarts the peers. Ranks are taken to need
longer to start than a kubelet needs to report them.

tests/unit/agent/test_simulation.py takes three guards out in turn, and checks that the simulation
notices each on every backend.
"""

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
