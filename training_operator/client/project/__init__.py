"""Turns a command and its project's directory into a TrainJob."""
