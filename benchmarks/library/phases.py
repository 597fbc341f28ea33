"""The handler that both informers call."""

import sys
from collections import defaultdict

_seen: defaultdict[str, set[str]] = defaultdict(set)


def saw(pod: str, phase: str) -> None:
    """Prints a line once every pod has been seen in a phase."""
    _seen[phase].add(pod)
    if len(_seen[phase]) == int(sys.argv[1]):
        print(f"all {phase}", flush=True)
