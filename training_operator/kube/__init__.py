"""Access to the Kubernetes API: credentials, requests, errors and quantities."""
