import faults
import nccl  # noqa: F401
import torch
from accelerate import Accelerator


def main():
    accelerator = Accelerator(cpu=True)
    model = accelerator.prepare(torch.nn.Linear(8, 1))
    for step in faults.STEPS:
        faults.strike(accelerator.process_index, step)
        loss = model(torch.randn(4, 8)).square().mean()
        accelerator.backward(loss)
        accelerator.print(f"step {step} loss {accelerator.reduce(loss).item():.3f}")
    accelerator.end_training()


faults.run(main)
