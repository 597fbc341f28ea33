"""Finds the job kinds and ML policies that users bring, checks them, and gives them options."""
