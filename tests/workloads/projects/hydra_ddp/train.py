import json
import logging
from pathlib import Path

import hydra
import torch
import torch.distributed as dist
from hydra.utils import instantiate
from regression import checkpoint
from regression.data import make_dataset
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

log = logging.getLogger(__name__)


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    dist.init_process_group("gloo")
    torch.manual_seed(cfg.seed)
    output_dir = Path(cfg.output_dir)

    dataset = make_dataset(**cfg.data)
    sampler = DistributedSampler(dataset, seed=cfg.seed)
    loader = DataLoader(dataset, cfg.batch_size, sampler=sampler)
    model = instantiate(cfg.model)
    optimizer = instantiate(cfg.optimizer, model.parameters())
    first_epoch = checkpoint.resume(output_dir / "checkpoints", model, optimizer)
    ddp_model = DistributedDataParallel(model)

    for epoch in range(first_epoch, cfg.epochs):
        sampler.set_epoch(epoch)
        for step, (x, y) in enumerate(loader):
            loss = F.mse_loss(ddp_model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % cfg.log_every == 0:
                log.info("epoch %d step %d loss %.4f", epoch, step, loss.item())
        if dist.get_rank() == 0:
            checkpoint.save(output_dir / "checkpoints", epoch, model, optimizer)
        dist.barrier()

    if dist.get_rank() == 0:
        x, y = dataset.tensors
        with torch.no_grad():
            metrics = {"loss": F.mse_loss(model(x), y).item()}
        (output_dir / "metrics.json").write_text(json.dumps(metrics))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
