"""MPIJob: three API versions in one CRD, run over `kubectl exec` or over ssh."""

from training_operator.frameworks.mpi.plugin import MPI

__all__ = ["MPI"]
