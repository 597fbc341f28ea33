"""Lightning's first rank in a pod starts the others, and gives them only a LOCAL_RANK."""

import os

import faults
import lightning as L
import torch


class Regression(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(8, 1)

    def training_step(self, batch, index):
        faults.strike(self.global_rank, index + 1)
        loss = self.net(batch).square().mean()
        self.print(f"step {index + 1} loss {loss.item():.3f}")
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def main():
    trainer = L.Trainer(
        accelerator="cpu",
        strategy="ddp",
        devices=int(os.environ["PET_NPROC_PER_NODE"]),
        num_nodes=int(os.environ["PET_NNODES"]),
        max_steps=len(faults.STEPS),
        barebones=True,
    )
    trainer.fit(Regression(), torch.utils.data.DataLoader(torch.randn(64, 8), batch_size=4))


faults.run(main)
