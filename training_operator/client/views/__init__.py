"""What users are told about a job, apart from how it is displayed."""
