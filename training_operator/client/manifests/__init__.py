"""Reads, checks, previews and writes manifests, all without a cluster."""
