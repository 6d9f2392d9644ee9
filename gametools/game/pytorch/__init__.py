"""PyTorch modules as client models. Only ``model`` may be imported where PyTorch is missing."""
