"""The controller library beside kopf and the `kubernetes` package."""
