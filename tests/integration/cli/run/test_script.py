"""A script in the sandbox that `run` starts for it."""

import os

from tests.support.running import run

SCRIPT = """
import os, sys, helper
os.makedirs("out", exist_ok=True)
open("out/model", "a").write(os.environ["TRAINING_ATTEMPT"])
if os.environ["TRAINING_ATTEMPT"] == "0":
    raise OSError("bad shard")
print(helper.NAME, os.environ["COLOUR"], os.environ["WANDB_MODE"], *sys.argv[1:])
"""


def test_it_runs_in_the_users_directory_and_is_retried(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/helper.py").write_text("NAME = 'helper'")
    (tmp_path / "scripts/train.py").write_text(SCRIPT)
    flags = ("--runtime=jax-distributed", "--gpus=1", "--env=COLOUR=red")
    env = os.environ | {"WANDB_MODE": "offline", "COLOUR": "blue"}
    result = run(*flags, "scripts/train.py", "--", "-n", "$$", cwd=tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    assert "] helper red offline -n $$\n" in result.stdout
    assert "OSError: bad shard" in result.stderr
    assert (tmp_path / "out/model").read_text() == "01"
