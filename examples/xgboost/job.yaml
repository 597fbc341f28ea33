# A master and two workers train one XGBoost classifier. Each has the rows of one class
# only, so the model knows every class only if the histograms were shared.
apiVersion: v1
kind: ConfigMap
metadata:
  name: xgboost-example
data:
  train.py: |
    import os
    import socket
    import time

    import numpy as np
    import xgboost as xgb
    from xgboost.tracker import RabitTracker

    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    port = int(os.environ["MASTER_PORT"])
    assert size > 1, "this replica has no peers"


    def resolve(host):
        """A replica's name enters DNS only once its pod is running."""
        for _ in range(600):
            try:
                return socket.gethostbyname(host)
            except socket.gaierror:
                time.sleep(1)
        raise TimeoutError(f"{host} is not in DNS")


    master = resolve(os.environ["MASTER_ADDR"])
    if rank == 0:
        tracker = RabitTracker(size, host_ip=master, port=port, sortby="task")
        tracker.start()

    # The master may still be installing XGBoost, hence the retries.
    with xgb.collective.CommunicatorContext(
        dmlc_tracker_uri=master, dmlc_tracker_port=port, dmlc_task_id=str(rank), dmlc_retry=10
    ):
        rows = np.random.default_rng(rank).normal(rank, 0.1, (200, 1))
        data = xgb.DMatrix(rows, label=np.full(len(rows), rank))
        model = xgb.train({"objective": "multi:softmax", "num_class": size}, data, 5)
    if rank == 0:
        tracker.wait_for()

    classes = np.arange(size)
    np.testing.assert_array_equal(model.inplace_predict(classes[:, None]), classes)
    print(f"rank {rank} of {size} learned from every replica")
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: xgboost-example
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template: &template
        spec:
          containers:
            - name: xgboost
              image: docker.io/library/python:3.12
              command:
                - sh
                - -c
                - pip install -q xgboost-cpu==3.0.5 && exec python /example/train.py
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: xgboost-example}}
    Worker:
      replicas: 2
      template: *template
