# One master and two workers train one model with DistributedDataParallel.
# Each rank has data of its own, so their weights stay equal only if they share their gradients.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pytorch-example
data:
  train.py: |
    import hashlib

    import torch
    import torch.distributed as dist
    from torch import nn
    from torch.nn.parallel import DistributedDataParallel

    STEPS = 200

    dist.init_process_group("gloo")  # torchrun has read the operator's PET_* variables
    rank, size = dist.get_rank(), dist.get_world_size()
    assert size > 1, "this replica has no peers"

    torch.manual_seed(rank)
    inputs = torch.rand(512, 2) * 4 - 2
    targets = inputs[:, :1].sin() * inputs[:, 1:]

    model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 1)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for step in range(STEPS + 1):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        if step % 40 == 0:
            print(f"rank {rank} step {step:3} loss {loss.item():.4f}")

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
  name: pytorch-example
spec:
  nprocPerNode: "1"
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template: &template
        spec:
          containers:
            - name: pytorch
              image: docker.io/pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              command: [torchrun, /example/train.py]
              env:
                - {name: OMP_NUM_THREADS, value: "1"}  # the model is too small for threads to help
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: pytorch-example}}
    Worker:
      replicas: 2
      restartPolicy: Never
      template: *template
