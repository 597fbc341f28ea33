"""Light stand-ins for PyTorch and for launchers, which do what the agent's hook looks at."""

import textwrap

from tests.support.agent_program import PYTHON

GLOO = "RuntimeError('[gloo/transport/tcp/pair.cc:547] Connection closed by peer')"
GLOO_TIME_OUT = "RuntimeError('[gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 5000ms')"

_LIBRARIES = {
    "torch/__init__.py": """
        import json, types
        counters = {"last_enqueued_collective": 0, "last_completed_collective": 0}
        def dump(includeCollectives): return json.dumps({"pg_status": {"0": counters}}).encode()
        _C = types.SimpleNamespace(_distributed_c10d=types.SimpleNamespace(
            _dump_nccl_trace_json=dump, _dump_fr_trace_json=lambda includeCollectives: b"{}"))
        import torch.distributed.distributed_c10d, torch.optim.optimizer, torch.version""",
    "torch/version.py": "",
    "torch/optim/optimizer.py": """
        hooks = []
        def register_optimizer_step_post_hook(hook): hooks.append(hook)
        def step(): [hook(None, (), {}) for hook in hooks]""",
    "torch/distributed/distributed_c10d.py": """
        import torch, types
        def _update_default_pg(group): pass
        def init_process_group(rank, size=8):
            _update_default_pg(types.SimpleNamespace(rank=lambda: rank, size=lambda: size))
        def destroy_process_group(): _update_default_pg(None)
        def all_reduce(completes=True):
            torch.counters["last_enqueued_collective"] += 1
            torch.counters["last_completed_collective"] += completes""",
}
_PRELUDE = """\
import atexit, logging, os, signal, subprocess, sys, threading, time, traceback
sys.path.insert(0, "site-packages")
from torch.distributed.distributed_c10d import *
from torch.optim.optimizer import step
def load(): raise OSError("shard 17 is unreadable")
def stay(): time.sleep(600)
def after(name):
    while not os.path.exists(name): time.sleep(0.01)
def done(name): open(name, "w").close()
def native(text): os.write(2, text.encode() + b"\\n" + b"frame #0: c10::Error in libc10.so\\n" * 700)
def answers():
    while not any(e.name.startswith(f"{os.getpid()}-") and not e.is_file() for e in os.scandir("hook/ranks")):
        time.sleep(0.01)
"""  # noqa: E501
FIRST_LINE = _PRELUDE.count("\n") + 2
"""The number of the first line of a rank's own source."""

# It ends the other ranks when one has failed. Its first argument says whose ways it has.
_LAUNCHER = """
import os, subprocess, sys, time, types
class ChildFailedError(Exception): failures = {}
kind, scripts = sys.argv[1], sys.argv[2:]
own = {"TORCHELASTIC_RUN_ID": "x"} if kind == "torchrun" else {}
ranks = [
    subprocess.Popen([sys.executable, *each.split()], env=dict(os.environ, RANK=str(n), **own))
    for n, each in enumerate(scripts)
]
while not any([each.poll() for each in ranks]) and None in [each.returncode for each in ranks]:
    time.sleep(0.01)
code = next((each.returncode for each in ranks if each.returncode), 0)
for each in ranks: each.terminate()
for n, each in enumerate(ranks):
    try: each.wait(0.3)
    except subprocess.TimeoutExpired: each.kill()
    if each.wait():
        ChildFailedError.failures[n] = types.SimpleNamespace(pid=each.pid, exitcode=each.returncode)
if code and kind == "torchrun": raise ChildFailedError
sys.exit(code)
"""


class Project:
    """Writes scripts into the command's directory, and returns the commands that run them."""

    def __init__(self, directory):
        self._directory = directory
        for name, source in _LIBRARIES.items():
            self._write(f"site-packages/{name}", source)
        self._write("launch.py", _LAUNCHER)

    def rank(self, number, source, *, joins=True):
        join = f"init_process_group({number}); answers()" if joins else ""
        self._write(name := f"rank{number}.py", f"{_PRELUDE}{join}\n{textwrap.dedent(source)}")
        return f"{PYTHON} {name}"

    def launch(self, *sources, kind="torchrun", flags="", joins=True):
        for number, source in enumerate(sources):
            self.rank(number, source, joins=joins)
        scripts = " ".join(f"'{flags} rank{number}.py'" for number in range(len(sources)))
        return f"{PYTHON} launch.py {kind} {scripts}"

    def _write(self, name, source):
        (path := self._directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
