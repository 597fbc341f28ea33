import os

import faults
import jax
import jax.numpy as jnp
from jax.experimental import multihost_utils


@faults.fault
def huge_allocation():
    jnp.ones(2**46, jnp.uint8).block_until_ready()


@faults.habit
def over_nccl(main):
    """Gives gloo's complaint about a lost peer the words that XLA has for it on GPUs."""
    try:
        main()
    except Exception as error:
        if "Gloo" not in str(error):
            raise
        raise jax.errors.JaxRuntimeError(
            "INTERNAL: NCCL operation ncclGroupEnd() failed: remote process exited or there was "
            "a network error. Last NCCL warning(error) log entry (may be unrelated) ''."
        ) from None


def main():
    rank = int(os.environ["JAX_PROCESS_ID"])
    jax.distributed.initialize(os.environ["JAX_COORDINATOR_ADDRESS"], faults.RANKS, rank)
    for step in faults.STEPS:
        faults.strike(rank, step)
        losses = multihost_utils.process_allgather(jnp.float32(1 / step))
        print(f"step {step} loss {losses.mean():.3f}")


faults.run(main)
