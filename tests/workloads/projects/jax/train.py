"""Data-parallel regression. Start one process on each host.

python train.py --config config.toml --workdir /abs/path
"""

import argparse
import json
import os
import sys
import tomllib
from pathlib import Path

import jax
import model
import optax
import orbax.checkpoint as ocp
from data import make_batch
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--workdir", type=Path, required=True)
    args = parser.parse_args()
    config = tomllib.loads(args.config.read_text())

    jax.distributed.initialize(
        os.environ["JAX_COORDINATOR_ADDRESS"],
        int(os.environ["JAX_NUM_PROCESSES"]),
        int(os.environ["JAX_PROCESS_ID"]),
    )
    mesh = Mesh(jax.devices(), "data")
    replicated = NamedSharding(mesh, PartitionSpec())
    sharded = NamedSharding(mesh, PartitionSpec("data"))
    optimizer = optax.adam(config["learning_rate"])

    def init_state():
        params = model.init(jax.random.key(config["seed"]), config["layers"])
        return {"params": params, "opt_state": optimizer.init(params)}

    def global_batch(step):
        size = config["batch_size"] // jax.process_count()
        local = make_batch((step, jax.process_index()), size, config["layers"][0])
        return [jax.make_array_from_process_local_data(sharded, each) for each in local]

    @jax.jit
    def train_step(state, x, y):
        loss, grads = jax.value_and_grad(model.loss_fn)(state["params"], x, y)
        updates, opt_state = optimizer.update(grads, state["opt_state"])
        params = optax.apply_updates(state["params"], updates)
        return {"params": params, "opt_state": opt_state}, loss

    options = ocp.CheckpointManagerOptions(
        save_interval_steps=config["save_every"],
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
    )
    manager = ocp.CheckpointManager(args.workdir / "checkpoints", options=options)
    state = jax.jit(init_state, out_shardings=replicated)()
    start = manager.latest_step() or 0
    if start:
        print(f"Restoring step {start}")
        state = manager.restore(start, args=ocp.args.StandardRestore(state))

    for step in range(start + 1, config["steps"] + 1):
        state, loss = train_step(state, *global_batch(step))
        loss = float(loss)
        if step % config["log_every"] == 0:
            print(f"step {step} loss {loss:.4f}", flush=True)
        manager.save(step, args=ocp.args.StandardSave(state))
        if manager.reached_preemption(step):
            sys.exit(f"Preempted; saved step {step}")

    eval_loss = float(jax.jit(model.loss_fn)(state["params"], *global_batch(0)))
    if jax.process_index() == 0:
        (args.workdir / "metrics.json").write_text(json.dumps({"eval_loss": eval_loss}))
    manager.close()


if __name__ == "__main__":
    main()
