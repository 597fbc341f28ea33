pytest_plugins = ["training_operator.testing.fixtures"]
