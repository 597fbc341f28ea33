import itertools
import os

import clock
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import multihost_utils

rank = int(os.environ["PROCESS_ID"])
address = f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}"
jax.distributed.initialize(address, 2, rank)
weights, done = np.ones(64, np.float32), 0
if os.path.exists("latest.npz"):
    with np.load("latest.npz") as saved:
        weights, done = saved["weights"], int(saved["step"])
gradient = jax.jit(jax.grad(lambda w, x: jnp.mean(optax.l2_loss(x @ w))))

for step in itertools.count(done + 1):
    batch = np.random.default_rng([step, rank]).normal(size=(64, 64)).astype(np.float32)
    weights = weights - 0.01 * multihost_utils.process_allgather(gradient(weights, batch)).mean(0)
    if step % clock.SAVE_EVERY == 0:
        print(f"step {step}")
        if rank == 0:
            np.savez("new.npz", weights=weights, step=step)
            os.replace("new.npz", "latest.npz")
    clock.step_ended(rank, step)
