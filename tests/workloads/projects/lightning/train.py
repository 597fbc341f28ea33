"""Trains a classifier.

torchrun train.py --config config.yaml --output_dir runs/first --num_nodes 2
"""

import argparse
import json
from pathlib import Path

import lightning as L
import yaml
from classifier.data import Blobs
from classifier.model import Classifier
from lightning.pytorch.callbacks import ModelCheckpoint


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", type=argparse.FileType(), required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--num_nodes", type=int, default=1)
    args = parser.parse_args()
    config = yaml.safe_load(args.config)

    L.seed_everything(config["seed"])
    model, data = Classifier(**config["model"]), Blobs(**config["data"])
    checkpoints = args.output_dir / "checkpoints"
    trainer = L.Trainer(
        default_root_dir=args.output_dir,
        num_nodes=args.num_nodes,
        callbacks=[ModelCheckpoint(checkpoints, save_top_k=-1)],
        **config["trainer"],
    )
    latest = max(checkpoints.glob("*.ckpt"), key=lambda path: path.stat().st_mtime, default=None)
    trainer.fit(model, data, ckpt_path=latest)
    (metrics,) = trainer.test(model, data)
    if trainer.is_global_zero:
        (args.output_dir / "metrics.json").write_text(json.dumps(metrics))


if __name__ == "__main__":
    main()
