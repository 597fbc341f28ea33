"""The webhooks of the job kinds, and what stands in for a webhook."""
