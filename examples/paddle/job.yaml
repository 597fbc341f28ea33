# Two PaddlePaddle workers train one model in collective mode.
# Each worker has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddle-example
data:
  train.py: |
    import numpy as np
    import paddle
    import paddle.distributed as dist

    dist.init_parallel_env()  # the launcher has read PADDLE_MASTER and PADDLE_NNODES
    rank, size = dist.get_rank(), dist.get_world_size()
    assert size > 1, "this worker has no peers"

    target = paddle.arange(1, size + 1, dtype="float32")
    weights = paddle.zeros([size])
    for _ in range(20):
        weights.stop_gradient = False
        [gradient] = paddle.grad((weights[rank] - target[rank]) ** 2, weights)
        dist.all_reduce(gradient)
        weights = (weights - 0.25 * gradient).detach()

    np.testing.assert_allclose(weights.numpy(), target.numpy(), atol=1e-3)
    print(f"rank {rank} of {size} learned from every replica")
---
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: paddle-example
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: paddle
              image: docker.io/library/python:3.12
              command:
                - sh
                - -c
                - >-
                  pip install -q paddlepaddle==3.2.0 setuptools &&
                  exec python -m paddle.distributed.launch /example/train.py
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: paddle-example}}
