import os

# Or each command that a test starts would spend a second compiling the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest_plugins = ["training_operator.testing.fixtures"]
