"""The simulator: expectations estimated from replicates of the training run."""
