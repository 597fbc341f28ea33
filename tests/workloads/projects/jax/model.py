from itertools import pairwise

import jax
import jax.numpy as jnp


def init(key, layers):
    keys = jax.random.split(key, len(layers) - 1)
    return [
        {"w": jax.random.normal(k, (m, n)) / m**0.5, "b": jnp.zeros(n)}
        for k, (m, n) in zip(keys, pairwise(layers), strict=True)
    ]


def loss_fn(params, x, y):
    for layer in params[:-1]:
        x = jnp.tanh(x @ layer["w"] + layer["b"])
    return jnp.mean((x @ params[-1]["w"] + params[-1]["b"] - y) ** 2)
