"""Admission webhooks for any resource: handlers on typed models, their server and manifests."""
