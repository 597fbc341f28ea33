"""What a user does to jobs. It prints nothing: the commands and the dashboard do that."""
