"""The HTTPS endpoints of the manager, and their certificates."""
