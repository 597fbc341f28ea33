"""What the harness knows of each project in `projects/`: how to start it, and where to look."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.e2e import environments
from tests.e2e.environments import Environment

# Every project's config has these.
STEPS = 60
SAVE_EVERY = 20

_ADAM_STEP = "/torch/optim/adam.py:Adam.step"
# torch.save calls this once it has opened its file.
_TORCH_SAVE = "/torch/serialization.py:_save"


@dataclass(frozen=True)
class Project:
    name: str
    environment: Environment
    command: str
    """As its user types it. `{output}` stands for the directory that all pods share."""
    step: str
    """`FILE:FUNCTION`, which each rank calls once in each step."""
    save: str
    """`FILE:FUNCTION`, which rank 0 calls when a checkpoint is begun and not yet whole."""
    checkpoints: str
    """A glob under the output directory."""
    is_whole: Callable[[Path], bool]
    loss: tuple[str, str]
    """The JSON file under the output directory that has the final loss, and its key."""
    peer_file: str = ""
    """What rank 1 itself writes into the checkpoint of `{step}`, with torch.save."""
    runtime: str = "torch-distributed"

    @property
    def directory(self) -> Path:
        return Path(__file__).with_name("projects") / self.name


def is_whole_torch_file(path: Path) -> bool:
    """A torch.save that an exception interrupts still closes its archive, with no data in it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/data.pkl") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def _is_whole_trainer_checkpoint(directory: Path) -> bool:
    archives = ("optimizer.pt", "scheduler.pt", "rng_state_0.pth", "rng_state_1.pth")
    try:
        json.loads((directory / "trainer_state.json").read_bytes())  # It is written last.
    except (OSError, ValueError):
        return False
    return all(is_whole_torch_file(directory / name) for name in archives)


TRAINER = Project(
    "trainer",
    environments.PYTORCH_LIBRARIES,
    "torchrun train.py --config configs/tiny.yaml --output_dir {output}",
    step=_ADAM_STEP,
    save="/transformers/trainer.py:Trainer._save_optimizer_and_scheduler",
    checkpoints="checkpoint-*",
    is_whole=_is_whole_trainer_checkpoint,
    loss=("eval_results.json", "eval_loss"),
    peer_file="checkpoint-{step}/rng_state_1.pth",
)
LIGHTNING = Project(
    "lightning",
    environments.PYTORCH_LIBRARIES,
    "torchrun train.py --config config.yaml --output_dir {output} --num_nodes 2",
    step=_ADAM_STEP,
    save=_TORCH_SAVE,
    checkpoints="checkpoints/*.ckpt",
    is_whole=is_whole_torch_file,
    loss=("metrics.json", "test_loss"),
)
HYDRA_DDP = Project(
    "hydra_ddp",
    environments.PYTORCH_LIBRARIES,
    "./run.sh output_dir={output}",
    step="/torch/optim/sgd.py:SGD.step",
    save=_TORCH_SAVE,
    checkpoints="checkpoints/*.pt",
    is_whole=is_whole_torch_file,
    loss=("metrics.json", "loss"),
)
JAX = Project(
    "jax",
    environments.JAX,
    "python train.py --config config.toml --workdir {output}",
    step="/orbax/checkpoint/checkpoint_manager.py:CheckpointManager.save",
    save="/orbax/checkpoint/_src/path/atomicity.py:on_commit_callback",
    checkpoints="checkpoints/*",
    # Orbax writes to a directory with a longer name, and renames it to the step when it is whole.
    is_whole=lambda directory: directory.name.isdigit(),
    loss=("metrics.json", "eval_loss"),
    runtime="jax-distributed",
)
