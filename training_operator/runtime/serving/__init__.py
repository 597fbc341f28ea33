"""What a manager serves: its probes, its metrics, and HTTPS with a certificate of its own."""
