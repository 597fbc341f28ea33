# Two JAX processes train one model.
# Each worker has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jax-example
data:
  train.py: |
    import os

    import jax
    import jax.numpy as jnp
    import numpy as np

    rank, size = int(os.environ["PROCESS_ID"]), int(os.environ["NUM_PROCESSES"])
    assert size > 1, "this worker has no peers"
    coordinator = f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}"
    jax.distributed.initialize(coordinator, num_processes=size, process_id=rank)

    target = np.arange(1.0, size + 1)


    def step(weights):
        gradient = jax.grad(lambda w: (w[rank] - target[rank]) ** 2)(weights)
        return weights - 0.25 * jax.lax.psum(gradient, "workers")


    train = jax.pmap(step, axis_name="workers")
    weights = jnp.zeros((1, size))  # one row for each local device
    for _ in range(20):
        weights = train(weights)

    np.testing.assert_allclose(np.asarray(weights)[0], target, atol=1e-3)
    print(f"rank {rank} of {size} learned from every replica")
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: jax-example
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: jax
              image: docker.io/library/python:3.12-slim
              command:
                - sh
                - -c
                - pip install -q jax==0.7.2 && exec python /example/train.py
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: jax-example}}
