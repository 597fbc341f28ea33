"""What all kinds of job share: spec, status, ledger, pods, snapshot and plan."""
