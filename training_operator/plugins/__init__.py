"""Finds the job kinds and ML policies that users bring, checks them, and gives them options."""

from training_operator.frameworks.api.definition import PluginError
from training_operator.plugins.loading import (
    Plugin,
    check_plugins,
    describe_exception,
    load_plugins,
)
from training_operator.plugins.options import PluginOptions, instantiate

__all__ = [
    "Plugin",
    "PluginError",
    "PluginOptions",
    "check_plugins",
    "describe_exception",
    "instantiate",
    "load_plugins",
]
