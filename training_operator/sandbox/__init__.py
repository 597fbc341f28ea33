"""A local cluster that needs no root: a real control plane and a node of processes."""
