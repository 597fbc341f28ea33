"""The agent: its protocol, its program, its report server, and its edit of a pod."""
