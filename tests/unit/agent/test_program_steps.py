"""The hook counts optimizer steps, and the agent tells ranks at work from ranks that are stuck."""

import textwrap

import pytest

from tests.support.agent_attempt import driven_attempt, wait_until
from tests.support.agent_program import PYTHON

LIBRARIES = {
    "torch/__init__.py": "import torch.optim.optimizer, torch.nn\nclass Tensor: pass",
    "torch/nn.py": "import time\ndef linear(): time.sleep(0.01)",
    "torch/optim/optimizer.py": """
hooks = []
def register_optimizer_step_post_hook(hook): hooks.append(hook)
class Optimizer:
    defaults, param_groups = {}, [{"params": []}]
    def __init__(self, steps=None): self.state = {} if steps is None else {0: {"step": steps}}
    def step(self):
        for state in self.state.values(): state["step"] += 1
        for hook in hooks: hook(self, (), {})
""",
}
PRELUDE = """
import os, subprocess, sys, threading, time
import torch
from torch.optim.optimizer import Optimizer
def log():
    while True: print("ready"); time.sleep(0.01)
def logging(): threading.Thread(target=log, daemon=True).start()
"""
NUMBERS = "attempt.steps and (attempt.steps.first, attempt.steps.last, attempt.steps.numbering > 0)"


@pytest.fixture
def attempt(tmp_path):
    for name, source in LIBRARIES.items():
        (path := tmp_path / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    with driven_attempt(tmp_path) as attempt:
        yield attempt


def start(attempt, source, pattern=None):
    header = f"import sys; sys.path.insert(0, '{attempt.directory}/site-packages')\n"
    (attempt.directory / "train.py").write_text(header + PRELUDE + textwrap.dedent(source))
    attempt.start(PYTHON, "train.py", pattern=pattern)


SCRIPTS = {
    "resumes": ("o = Optimizer(100)\nfor _ in range(5): o.step()", (101, 105, True)),
    "two optimizers": (
        "a, b = Optimizer(0), Optimizer(0)\nfor _ in range(5): a.step(); b.step()",
        (1, 5, True),
    ),
    "prints its step": (
        "o = Optimizer()\nfor n in range(41, 46): o.step(); print(f'step {n}')",
        (41, 45, True),
    ),
    "prints the epoch's step": (
        "o = Optimizer()\nfor n in range(5): o.step(); print(f'epoch 7 step {n}')",
        (1, 5, False),
    ),
    "is killed": (
        "o = Optimizer(0)\nfor _ in range(5): o.step()\nos.kill(os.getpid(), 9)",
        (1, 5, True),
    ),
}


def test_each_attempts_steps_are_counted_and_numbered(attempt):
    for name, (source, numbers) in SCRIPTS.items():
        start(attempt, source)
        wait_until(lambda: not attempt("attempt.running"))
        assert attempt(NUMBERS) == numbers, name


@pytest.mark.one_python
def test_without_an_optimizer_matches_of_the_pattern_are_steps(attempt):
    start(attempt, "print('step 30 of 90'); time.sleep(600)", pattern=r"step \d+")
    assert wait_until(lambda: attempt(NUMBERS)) == (30, 30, True)


def look(attempt):
    """The innermost frames, or None for ranks at work. A rank that starts may not answer yet."""
    stacks = attempt("(lambda found: found and [e.frames[-1:] for e in found])(attempt.look())")
    return stacks if stacks is None else [frame for each in stacks for frame in each]


def test_output_beside_a_stuck_rank_is_no_progress(attempt):
    start(attempt, "Optimizer().step(); logging()\nwhile True: time.sleep(600)")
    attempt.wait_for("ready")
    wait_until(lambda: look(attempt) == ["train.py:10 in <module>"])

    last = attempt("attempt.progress_at")
    attempt.wait_for("ready", attempt.printed.count("ready") + 3)
    assert attempt("attempt.progress_at") == pytest.approx(last, abs=0.02)


@pytest.mark.one_python
@pytest.mark.parametrize(
    "work",
    [
        "torch.nn.linear()",
        # It computes for 30 ms of CPU time, however quick the machine is.
        "end = time.thread_time() + 0.03; any(now > end for now in iter(time.thread_time, 0)); "
        "time.sleep(0.3)",
        "open(os.devnull, 'wb').write(bytes(10**6)); time.sleep(0.05)",
        "subprocess.run([sys.executable, '-I', '-S', '-c', 'while True: pass'])",
    ],
    ids=["evaluates", "mostly reads", "saves", "waits for a program"],
)
def test_output_beside_a_rank_at_work_is_progress(attempt, work):
    start(attempt, f"Optimizer().step(); logging()\nwhile True: {work}")
    attempt.wait_for("ready")
    stepped = wait_until(lambda: attempt("attempt.steps and attempt.progress_at"))
    wait_until(lambda: look(attempt) is None and attempt("attempt.progress_at") > stepped + 0.2)


SLOW_EXIT = """
class Slow:
    def __del__(self, write=os.write, exists=os.path.exists, sleep=time.sleep):
        write(1, b"exiting\\\\n")
        while not exists("gone"): sleep(0.01)
slow = Slow()
Optimizer().step()
"""


@pytest.mark.one_python
def test_a_ranks_exit_is_progress_until_it_has_gone(attempt):
    (attempt.directory / "rank.py").write_text(PRELUDE + SLOW_EXIT)
    start(
        attempt,
        """
        rank = dict(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", TORCHELASTIC_RUN_ID="1")
        path = os.pathsep.join([*filter(None, [os.getenv("PYTHONPATH")]), sys.path[0]])
        subprocess.run([sys.executable, "rank.py"], env={**os.environ, **rank, "PYTHONPATH": path})
        print("ended"); time.sleep(600)
        """,
        pattern="never",
    )
    attempt.wait_for("exiting")
    began = attempt("attempt.progress_at")
    wait_until(lambda: attempt("attempt.progress_at") > began + 0.2)

    (attempt.directory / "gone").touch()
    attempt.wait_for("ended")
    wait_until(lambda: attempt("attempt.progress_at") == attempt("attempt.progress_at"))
