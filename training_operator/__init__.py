"""A Kubernetes operator for distributed ML training, and the controller library under it."""
