import json
import logging
import signal
from itertools import islice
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


class Preemption:
    def __init__(self):
        self.signalled = False
        signal.signal(signal.SIGTERM, self._handle)

    def _handle(self, *_):
        self.signalled = True
        print("Got SIGTERM, saving after this step", flush=True)

    def agreed(self):
        """All ranks stop at the same step, whichever has the signal first."""
        votes = torch.tensor(int(self.signalled))
        dist.all_reduce(votes)
        return bool(votes)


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
    if steps := checkpoint.resume(output_dir / "checkpoints", model, optimizer):
        log.info("Resuming after %d steps", steps)
    ddp_model = DistributedDataParallel(model)
    preemption = Preemption() if cfg.save_on_sigterm else None
    stop = False

    for epoch in range(steps // len(loader), cfg.epochs):
        sampler.set_epoch(epoch)
        for step, (x, y) in islice(enumerate(loader), steps % len(loader), None):
            loss = F.mse_loss(ddp_model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            steps += 1
            if step % cfg.log_every == 0:
                log.info("epoch %d step %d loss %.4f", epoch, step, loss.item())
            if stop := preemption and preemption.agreed():
                break
        if dist.get_rank() == 0:
            checkpoint.save(output_dir / "checkpoints", steps, model, optimizer)
        dist.barrier()
        if stop:
            raise SystemExit(128 + signal.SIGTERM)

    if dist.get_rank() == 0:
        x, y = dataset.tensors
        with torch.no_grad():
            metrics = {"loss": F.mse_loss(model(x), y).item()}
        (output_dir / "metrics.json").write_text(json.dumps(metrics))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
