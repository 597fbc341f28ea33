# A PyTorch job that restarts as a whole when one replica fails, and resumes from its checkpoint.
# The first attempt takes five minutes, so that you have time to kill a worker:
#
#     kubectl exec recovery-example-worker-0 -- sh -c 'kill -9 $(cat /tmp/train.pid)'
#     training-operator status recovery-example
#
# Each replica has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: recovery-example
spec:
  accessModes: [ReadWriteOnce]  # only the master reads and writes checkpoints
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: recovery-example
data:
  train.py: |
    import os
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist

    CHECKPOINT = Path(os.environ.get("CHECKPOINTS", "."), "latest.pt")
    STEPS = 600

    Path("/tmp/train.pid").write_text(str(os.getpid()))
    attempt = int(os.environ["TRAINING_ATTEMPT"])
    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    assert size > 1, "this replica has no peers"

    state = [torch.load(CHECKPOINT) if rank == 0 and CHECKPOINT.exists() else (0, torch.zeros(size))]
    dist.broadcast_object_list(state, src=0)
    [(start, weights)] = state
    print(f"attempt {attempt} starts at step {start}")

    target = torch.arange(1.0, size + 1)
    for step in range(start + 1, STEPS + 1):
        weights.requires_grad_()
        ((weights[rank] - target[rank]) ** 2).backward()
        dist.all_reduce(weights.grad)
        weights = (weights - 0.01 * weights.grad).detach()
        if rank == 0 and step % 5 == 0:
            # Renamed into place, so that a kill never leaves half a checkpoint.
            torch.save((step, weights), CHECKPOINT.with_suffix(".new"))
            CHECKPOINT.with_suffix(".new").replace(CHECKPOINT)
            print(f"saved step {step}")
        if attempt == 0:
            time.sleep(0.5)

    torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
    print(f"rank {rank} of {size} learned from every replica")
    dist.destroy_process_group()
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: recovery-example
spec:
  runPolicy:
    backoffLimit: 3
    recovery:
      restartScope: Job
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: pytorch
              image: &image docker.io/pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              # The shell stays as process 1, which cannot be killed from inside its container.
              command: &command [sh, -c, "trap 'exit 143' TERM; python /example/train.py & wait $!"]
              env:
                - {name: CHECKPOINTS, value: /checkpoints}
              volumeMounts:
                - {name: script, mountPath: /example}
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - {name: script, configMap: {name: recovery-example}}
            - {name: checkpoints, persistentVolumeClaim: {claimName: recovery-example}}
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: pytorch
              image: *image
              command: *command
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: recovery-example}}
