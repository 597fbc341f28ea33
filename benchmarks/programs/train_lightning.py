import os

import clock
import lightning as L
import torch


class Regression(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(8, 1)

    def training_step(self, batch, index):
        return self.net(batch).square().mean()

    def on_train_batch_end(self, *_):
        if self.global_step % clock.SAVE_EVERY == 0:
            self.trainer.save_checkpoint("new.ckpt")
            if self.global_rank == 0:
                os.replace("new.ckpt", "latest.ckpt")
        clock.step_ended(self.global_rank, self.global_step)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


trainer = L.Trainer(
    accelerator="cpu", strategy="ddp", devices=1, num_nodes=2, max_epochs=-1, barebones=True
)
data = torch.utils.data.DataLoader(torch.randn(4096, 8), batch_size=4)
trainer.fit(Regression(), data, ckpt_path="latest.ckpt" if os.path.exists("latest.ckpt") else None)
