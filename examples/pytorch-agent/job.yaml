# Two ranks train one model, and rank 1 crashes after 20 s. The agent reports the cause, and both
# start again, warm, from the checkpoint in the same pods. `make demo` runs this.
# Each rank has data of its own, so their weights stay equal only if they share their gradients.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-example
data:
  train.py: |
    import hashlib
    import os
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist
    from torch import nn
    from torch.nn.parallel import DistributedDataParallel

    CHECKPOINT = Path(os.environ["CHECKPOINTS"], "latest.pt")
    CRASHED = CHECKPOINT.with_name("crashed")
    STEPS = 480

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(rank)
    inputs = torch.rand(512, 2) * 4 - 2


    def load_batch(step):
        if (rank, step, os.environ["TRAINING_ATTEMPT"]) == (1, 410, "0"):
            CRASHED.write_text(str(time.time()))
            raise OSError("shard 17 of the data set is unreadable")
        time.sleep(0.05)  # as long as a GPU might take
        return inputs, inputs[:, :1].sin() * inputs[:, 1:]


    model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 1)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    start = 0
    if CHECKPOINT.exists():
        start, weights, moments = torch.load(CHECKPOINT)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)

    for step in range(start, STEPS + 1):
        features, targets = load_batch(step)
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(features), targets)
        loss.backward()
        optimizer.step()
        if step == start and CRASHED.exists():
            seconds = time.time() - float(CRASHED.read_text())
            print(f"step {step} is done {seconds:.2f} s after the crash")
        if step % 80 == 0:
            if rank == 0:
                print(f"step {step:3} loss {loss.item():.4f}")
            # Renamed into place, so that a kill never leaves half a checkpoint.
            state = step + 1, model.state_dict(), optimizer.state_dict()
            torch.save(state, CHECKPOINT.with_suffix(".new"))
            CHECKPOINT.with_suffix(".new").replace(CHECKPOINT)

    weights = nn.utils.parameters_to_vector(model.parameters()).detach()
    everyone = [torch.empty_like(weights) for _ in range(size)]
    dist.all_gather(everyone, weights)
    assert all(torch.equal(weights, other) for other in everyone), "the ranks' weights differ"
    assert loss < 0.05, "the model did not learn"
    digest = hashlib.sha256(str(weights.tolist()).encode()).hexdigest()[:12]
    print(f"rank {rank} of {size} learned from every replica: equal weights, sha256 {digest}")
    dist.barrier()  # the job ends with its master, so the master leaves last
    dist.destroy_process_group()
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: agent-example
spec:
  nprocPerNode: "1"
  runPolicy:
    backoffLimit: 3
    recovery:
      restartScope: Job
      agent:
        hangTimeoutSeconds: 60
        firstProgressSeconds: 600
        progressPattern: 'step +\d+'
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &template
        spec:
          containers:
            - name: pytorch
              image: docker.io/pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              command: [torchrun, /example/train.py]
              env:
                - {name: CHECKPOINTS, value: /checkpoints}
                - {name: OMP_NUM_THREADS, value: "1"}  # the model is too small for threads to help
              volumeMounts:
                - {name: script, mountPath: /example}
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - {name: script, configMap: {name: agent-example}}
            # This outlasts a restart in place, but not the loss of a pod. Real jobs need a claim.
            - {name: checkpoints, emptyDir: {}}
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template: *template
