"""The sandbox's node, which runs pods as local processes."""
