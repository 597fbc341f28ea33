# Two PyTorch nodes train one model.
# Each node has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: torch-example
spec:
  runtimeRef: {name: torch-distributed}
  trainer:
    numNodes: 2
    command: [torchrun, --no-python, python, -c]
    args:
      - |
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        rank, size = dist.get_rank(), dist.get_world_size()
        assert size > 1, "this node has no peers"

        target, weights = torch.arange(1.0, size + 1), torch.zeros(size)
        for _ in range(20):
            weights.requires_grad_()
            ((weights[rank] - target[rank]) ** 2).backward()
            dist.all_reduce(weights.grad)
            weights = (weights - 0.25 * weights.grad).detach()

        torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
        print(f"rank {rank} of {size} learned from every replica")
        dist.destroy_process_group()
