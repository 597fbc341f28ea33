"""Trains a Python function on two nodes, in the cluster and namespace of your kubectl context.

Needs `pip install kubeflow`, and the runtime `torch-distributed` in the cluster.
"""

from kubeflow.trainer import CustomTrainer, TrainerClient


def train():
    # Only this function's source reaches the nodes, so it imports what it needs.
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    assert size > 1, "this node has no peers"

    # Each node has the data for one weight only, so it needs the others' gradients.
    target, weights = torch.arange(1.0, size + 1), torch.zeros(size)
    for _ in range(20):
        weights.requires_grad_()
        ((weights[rank] - target[rank]) ** 2).backward()
        dist.all_reduce(weights.grad)
        weights = (weights - 0.25 * weights.grad).detach()

    torch.testing.assert_close(weights, target, atol=1e-3, rtol=0)
    print(f"rank {rank} of {size} learned from every replica")
    dist.destroy_process_group()


if __name__ == "__main__":
    client = TrainerClient()
    name = client.train(runtime="torch-distributed", trainer=CustomTrainer(func=train, num_nodes=2))
    for step in client.wait_for_job_status(name).steps:
        print(*client.get_job_logs(name, step=step.name), sep="\n")
    client.delete_job(name)
