"""`training-operator manager`."""
