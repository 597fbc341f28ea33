"""The fields that every API has in its spec and status, and where their values come from."""
