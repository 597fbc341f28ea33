# Two JAX nodes train one model.
# Each node has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: jax-example
spec:
  runtimeRef: {name: jax-distributed}
  trainer:
    numNodes: 2
    command: [python, -c]
    args:
      - |
        import os

        import jax
        import jax.numpy as jnp
        import numpy as np

        rank, size = int(os.environ["JAX_PROCESS_ID"]), int(os.environ["JAX_NUM_PROCESSES"])
        assert size > 1, "this node has no peers"
        jax.distributed.initialize(os.environ["JAX_COORDINATOR_ADDRESS"], size, rank)

        target = np.arange(1.0, size + 1)


        def step(weights):
            gradient = jax.grad(lambda w: (w[rank] - target[rank]) ** 2)(weights)
            return weights - 0.25 * jax.lax.psum(gradient, "nodes")


        train = jax.pmap(step, axis_name="nodes")
        weights = jnp.zeros((1, size))  # one row for each local device
        for _ in range(20):
            weights = train(weights)

        np.testing.assert_allclose(np.asarray(weights)[0], target, atol=1e-3)
        print(f"rank {rank} of {size} learned from every replica")
