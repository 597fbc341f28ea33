"""Measures the manager beside a bare client, the Go operator and kopf. See docs/performance.md."""
