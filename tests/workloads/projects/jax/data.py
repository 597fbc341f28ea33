import numpy as np


def make_batch(seed, size, features):
    x = np.random.default_rng(seed).normal(size=(size, features)).astype(np.float32)
    return x, np.sin(x).sum(axis=1, keepdims=True)
