"""`training-operator check`: says what stands in the way of an install, and changes nothing."""

from training_operator.cli.check.command import add_arguments, run

__all__ = ["add_arguments", "run"]
