# Two MXNet workers train one model through a parameter server.
# Each worker has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mxnet-example
data:
  train.py: |
    import os

    import mxnet as mx  # as DMLC_ROLE scheduler or server, this import serves the job and exits
    import numpy as np

    store = mx.kv.create("dist_sync")
    rank, size = store.rank, store.num_workers

    target = np.arange(1.0, size + 1)
    weights = mx.nd.zeros(size)
    weights.attach_grad()
    store.init("weights", weights)
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.25))
    for _ in range(20):
        with mx.autograd.record():
            loss = (weights[rank] - target[rank]) ** 2
        loss.backward()
        store.push("weights", weights.grad)
        store.pull("weights", out=weights)

    if size < 2 or not np.allclose(weights.asnumpy(), target, atol=1e-3):
        print(f"{size} workers learned {weights.asnumpy()}, not {target}", flush=True)
        os._exit(1)  # a clean exit would let the scheduler, and so the job, succeed
    print(f"rank {rank} of {size} learned from every replica", flush=True)
---
apiVersion: kubeflow.org/v1
kind: MXJob
metadata:
  name: mxnet-example
spec:
  jobMode: MXTrain
  mxReplicaSpecs:
    Scheduler:
      replicas: 1
      template: &template
        spec:
          containers:
            - name: mxnet
              image: docker.io/library/python:3.10
              command:
                - sh
                - -c
                - pip install -q mxnet==1.9.1 numpy==1.23.5 && exec python /example/train.py
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: mxnet-example}}
    Server:
      replicas: 1
      template: *template
    Worker:
      replicas: 2
      template: *template
