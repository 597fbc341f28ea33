"""The life cycle of every kind of job, as pure functions. It imports no API and no backend."""
