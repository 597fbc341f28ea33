"""Fixtures and helpers for testing a job kind against a real API server."""
