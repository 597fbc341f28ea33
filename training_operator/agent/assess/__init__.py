"""What the operator makes of the agents' reports: causes, hangs and restarts in place."""
