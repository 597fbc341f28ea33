"""Pretrains a small GPT-2.

torchrun train.py --config configs/tiny.yaml --output_dir runs/tiny
"""

import argparse
from pathlib import Path

import yaml
from tinylm.data import Progressions
from tinylm.model import build_model
from transformers import Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", type=argparse.FileType(), required=True)
    parser.add_argument("--output_dir", required=True)
    args = parser.parse_args()
    config = yaml.safe_load(args.config)

    training_args = TrainingArguments(output_dir=args.output_dir, **config["training"])
    set_seed(training_args.seed)
    vocab_size = config["model"]["vocab_size"]
    trainer = Trainer(
        model=build_model(config["model"]),
        args=training_args,
        train_dataset=Progressions(vocab_size, seed=1, **config["data"]["train"]),
        eval_dataset=Progressions(vocab_size, seed=2, **config["data"]["eval"]),
    )

    last_checkpoint = None
    if Path(args.output_dir).is_dir():
        last_checkpoint = get_last_checkpoint(args.output_dir)
    if last_checkpoint:
        print(f"Resuming from {last_checkpoint}")
    trainer.train(resume_from_checkpoint=last_checkpoint)
    trainer.save_model()
    trainer.save_metrics("eval", trainer.evaluate())


if __name__ == "__main__":
    main()
