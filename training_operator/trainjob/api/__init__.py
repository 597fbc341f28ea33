"""The models of TrainJob, of its runtimes and of the JobSet spec that they hold."""
