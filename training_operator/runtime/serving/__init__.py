"""What a manager serves: its probes, and its metrics to those who may read them."""
