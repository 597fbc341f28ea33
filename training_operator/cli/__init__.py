"""The `training-operator` command."""
