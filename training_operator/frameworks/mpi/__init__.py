"""MPIJob: three API versions in one CRD, run over `kubectl exec` or over ssh."""
