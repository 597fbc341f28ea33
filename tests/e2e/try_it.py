"""`make cluster`: three real nodes with the operator installed, until Ctrl-C."""

import argparse
import contextlib
import signal
import tempfile
from pathlib import Path

from tests.e2e.environments import PYTORCH_LIBRARIES
from tests.e2e.installation import installation
from tests.e2e.jobs import Jobs
from tests.e2e.manager import COMMAND
from tests.e2e.node import SCRIPT, real_node
from tests.e2e.workers import joined
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.trainjob.runtimes import shipped_runtimes


def main() -> None:
    epilog = "It needs root, and keeps its files under TMPDIR. See docs/contributing.md."
    argparse.ArgumentParser(description=__doc__, epilog=epilog).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting three nodes. The first time, this also installs Kubernetes and PyTorch.")
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as scratch,
        real_node(Path(scratch), None) as cluster,
        installation(cluster),
        joined(cluster, 2, 3),
    ):
        jobs = Jobs(cluster, "default", None)
        torch = [r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed"]
        jobs.apply(torch, PYTORCH_LIBRARIES)
        jobs.add_workspace()
        print(
            f"""{cluster.kubectl("get", "nodes")}
In another shell:

  export KUBECONFIG={cluster.kubeconfig} PATH={COMMAND.parent}:{kubernetes_bin()}:$PATH
  training-operator run --kubeconfig $KUBECONFIG --nodes 2 YOUR_SCRIPT.py
  {SCRIPT} cut {cluster.directory} 3

Ctrl-C removes the cluster.""",
            flush=True,
        )
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
