"""Turns a PyTorchJob, JAXJob, XGBoostJob or MPIJob into a TrainJob and its runtime."""
