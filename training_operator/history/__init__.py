"""What a job has been through: its attempts, where its time went, and which nodes failed it."""
