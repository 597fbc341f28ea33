"""What the life cycle makes of the agents' reports: causes, hangs and restarts in place."""
