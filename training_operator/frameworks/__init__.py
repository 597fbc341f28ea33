"""The built-in job kinds, one plugin each."""
