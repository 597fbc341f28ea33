# Two nodes train one XGBoost classifier. Each has the rows of one class only,
# so the model knows every class only if the histograms were shared.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: xgboost-example
spec:
  runtimeRef: {name: xgboost-distributed}
  trainer:
    numNodes: 2
    command: [python, -c]
    args:
      - |
        import os
        import socket
        import time

        import numpy as np
        import xgboost as xgb
        from xgboost.tracker import RabitTracker

        rank, size = int(os.environ["DMLC_TASK_ID"]), int(os.environ["DMLC_NUM_WORKER"])
        port = int(os.environ["DMLC_TRACKER_PORT"])
        assert size > 1, "this node has no peers"


        def resolve(host):
            """A node's name enters DNS only once its pod has an address."""
            for _ in range(600):
                try:
                    return socket.gethostbyname(host)
                except socket.gaierror:
                    time.sleep(1)
            raise TimeoutError(f"{host} is not in DNS")


        first = resolve(os.environ["DMLC_TRACKER_URI"])
        if rank == 0:
            tracker = RabitTracker(size, host_ip=first, port=port, sortby="task")
            tracker.start()

        with xgb.collective.CommunicatorContext(
            dmlc_tracker_uri=first, dmlc_tracker_port=port, dmlc_task_id=str(rank), dmlc_retry=10
        ):
            rows = np.random.default_rng(rank).normal(rank, 0.1, (200, 1))
            data = xgb.DMatrix(rows, label=np.full(len(rows), rank))
            model = xgb.train({"objective": "multi:softmax", "num_class": size}, data, 5)
        if rank == 0:
            tracker.wait_for()

        classes = np.arange(size)
        np.testing.assert_array_equal(model.inplace_predict(classes[:, None]), classes)
        print(f"rank {rank} of {size} learned from every replica")
