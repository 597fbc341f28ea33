"""MPI jobs, with no sshd and no `kubectl exec`: a stand-in for ssh starts ranks in the workers."""
