import numpy as np


def length(messages):
    lengths = np.linalg.norm(messages, axis=-1)
    return lengths - lengths.mean(axis=-1, keepdims=True)
