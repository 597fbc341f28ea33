"""What a manager needs in a cluster, and the checks of what stands in the way of an install."""
