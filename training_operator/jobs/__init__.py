"""The job engine: models, the plugin base, the planner and JobController."""
