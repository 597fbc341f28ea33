# An elastic PyTorch job. It starts with two workers and trains until you add a third:
#
#     kubectl scale pytorchjob elastic-example --replicas 3
#
# Each worker has the data for one of three weights, so the model is right only once all
# three have shared their gradients. The job fails if no third worker comes in 10 minutes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: elastic-example
data:
  train.py: |
    import sys
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist

    TARGET = torch.tensor([1.0, 2.0, 3.0])
    CHECKPOINT = Path(sys.argv[1], "latest.pt")
    MAX_STEPS, SECONDS_PER_STEP = 6000, 0.1

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()

    # torchrun restarts this script when a worker joins. All resume from the newest checkpoint.
    states = [None] * size
    mine = torch.load(CHECKPOINT) if CHECKPOINT.exists() else (0, torch.zeros(3))
    dist.all_gather_object(states, mine)
    step, weights = max(states, key=lambda state: state[0])
    print(f"rank {rank} of {size} starts at step {step}")

    while not torch.allclose(weights, TARGET, atol=1e-3):
        if step >= MAX_STEPS:
            sys.exit(f"{size} workers learned only {weights.tolist()}")
        weights.requires_grad_()
        ((weights[rank] - TARGET[rank]) ** 2).backward()
        dist.all_reduce(weights.grad)
        step, weights = step + 1, (weights - 0.25 * weights.grad).detach()
        torch.save((step, weights), CHECKPOINT.with_suffix(".new"))
        CHECKPOINT.with_suffix(".new").replace(CHECKPOINT)
        if step % 20 == 0:
            print(f"step {step} with {size} workers: {weights.round(decimals=2).tolist()}")
        time.sleep(SECONDS_PER_STEP)

    print(f"rank {rank} of {size} learned from every replica")
    dist.destroy_process_group()
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: elastic-example
spec:
  nprocPerNode: "1"
  elasticPolicy:
    minReplicas: 2
    maxReplicas: 3
    maxRestarts: 3
    rdzvConf:
      - {key: last_call_timeout, value: "2"}  # seconds to wait for more than minReplicas
  runPolicy:
    backoffLimit: 3
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: docker.io/pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              command: [torchrun, /example/train.py, /checkpoints]
              env:
                # A store kept across restarts would hand out the old processes' addresses.
                - {name: TORCH_DISABLE_SHARE_RDZV_TCP_STORE, value: "1"}
              volumeMounts:
                - {name: script, mountPath: /example}
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - {name: script, configMap: {name: elastic-example}}
            - {name: checkpoints, emptyDir: {}}
