"""Turns a Python script and its directory into a TrainJob, for `run` and `render`."""
