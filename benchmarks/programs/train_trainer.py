from pathlib import Path

import clock
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments


class Clock(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        clock.step_ended(args.process_index, state.global_step)


tokens = torch.randint(100, (256, 16), generator=torch.Generator().manual_seed(0))
config = GPT2Config(vocab_size=100, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
arguments = TrainingArguments(
    "output",
    max_steps=10**6,
    save_steps=clock.SAVE_EVERY,
    save_total_limit=3,
    use_cpu=True,
    ddp_backend="gloo",
    disable_tqdm=True,
    report_to=[],
)
data = [{"input_ids": each, "labels": each} for each in tokens]
trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=data, callbacks=[Clock()])
# A crash can tear the latest checkpoint, since each rank writes a part of it.
saved = sorted(Path("output").glob("checkpoint-*"), key=lambda each: int(each.name[11:]))
trainer.train(resume_from_checkpoint=str(saved[-2]) if saved[1:] else None)
