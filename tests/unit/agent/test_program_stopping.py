"""Which ranks an attempt may kill, and how SIGTERM reaches them. Real torch is tried end to end."""

import os
import signal
import textwrap

import pytest

from tests.support.agent_attempt import driven_attempt, wait_until
from tests.support.agent_program import PYTHON, alive

CALL = "def {}(work, *arguments): work(*arguments)\n"
LIBRARIES = {
    "torch/__init__.py": "",
    "torch/serialization.py": CALL.format("save"),
    "torch/nn/modules/module.py": CALL.format("_call_impl"),
    "torch/autograd/graph.py": CALL.format("_engine_run_backward"),
    "torch/optim/adam.py": CALL.format("step") + CALL.format("state_dict"),
    "torch/utils/checkpoint.py": CALL.format("checkpoint"),
    "torch/distributed/distributed_c10d.py": "import time\n"
    "def barrier(): print('ready'); time.sleep(600)",
    "torch/distributed/checkpoint/utils.py": CALL.format("gather_object"),
    "torch/distributed/launcher/api.py": CALL.format("launch_agent"),
    "slow_library.py": "import time; print('ready'); time.sleep(600)",
    # As when it loads a shared library.
    "jax/__init__.py": "import ctypes, glob, time\n"
    "while not glob.glob('hook/ranks/*'): time.sleep(0.01)\n"
    "time.sleep(0.05); print('ready'); ctypes.PyDLL(None).pause()",
}
PRELUDE = """
import concurrent.futures, ctypes, functools, multiprocessing, os, queue, signal, subprocess
import sys, threading, time
import torch
from torch.autograd.graph import _engine_run_backward as backward
from torch.distributed.checkpoint.utils import gather_object
from torch.distributed.distributed_c10d import barrier
from torch.distributed.launcher.api import launch_agent
from torch.nn.modules.module import _call_impl as forward
from torch.optim.adam import state_dict, step
from torch.serialization import save
from torch.utils.checkpoint import checkpoint
def wait_for_thread():
    mine = f"{os.getpid()}-"
    while not any(each.name.startswith(mine) and each.name[-4:] != ".new" and not each.is_file()
                  for each in os.scandir("hook/ranks")):
        time.sleep(0.005)
def stay(): wait_for_thread(); print("ready"); time.sleep(600)
def quietly(): time.sleep(600)
def slowly(): time.sleep(600); open("checkpoint", "w")
def background(*work, daemon=False):
    threading.Thread(target=work[0], args=work[1:], daemon=daemon).start()
class PjitFunction(functools.partial): pass
class Tensor: item = functools.partial(time.sleep, 600)
wait_for_thread()
"""


@pytest.fixture
def attempt(tmp_path):
    for name, source in LIBRARIES.items():
        (path := tmp_path / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    with driven_attempt(tmp_path) as attempt:
        yield attempt


def script(attempt, source, name="train.py", prelude=PRELUDE):
    header = f"import sys; sys.path.insert(0, '{attempt.directory}/site-packages')\n"
    (attempt.directory / name).write_text(header + prelude + textwrap.dedent(source))
    return f"{PYTHON} {name}"


def run(attempt, command, ready=1):
    attempt.start("bash", "-c", command, RANK=0)
    attempt.wait_for("ready", ready)


def becomes_stoppable(attempt, suspects=()):
    return wait_until(lambda: attempt.may_be_saving(suspects) is False, 10)


def test_a_rank_answers_though_its_framework_was_slow_to_be_found(attempt):
    slow = """
        import sys, time
        class SlowDisk:
            def find_spec(self, name, *_): time.sleep(0.2 * (name == "torch"))
        sys.meta_path.insert(1, SlowDisk())
        """
    run(attempt, script(attempt, "save(stay)", prelude=textwrap.dedent(slow) + PRELUDE))

    assert attempt.may_be_saving()


def answers(attempt):
    """The ranks' own answers. may_be_saving() is also True while one has yet to give it."""
    question = "hook.ranks._ask(hook.ranks.find())"
    return wait_until(lambda: all((found := attempt(question)).values()) and set(found.values()))


STOPPABLE = {
    "forward": "forward(stay)",
    "backward": "backward(stay)",
    "optimizer step": "step(stay)",
    "activation checkpointing": "forward(checkpoint, stay)",
    "evaluation": "def _maybe_log_save_evaluate(): forward(stay)\n_maybe_log_save_evaluate()",
    "collective": "barrier()",
    "waits for the rank that saves": "def save_checkpoint(): barrier()\nsave_checkpoint()",
    "waits for its device": "loss = Tensor(); print('ready')\nloss.item()",
    "jitted call": "update = PjitFunction(time.sleep); print('ready')\nupdate(600)",
    "jitted attribute": "t = Tensor(); t.f = PjitFunction(time.sleep); print('ready')\nt.f(600)",
    "imports a library": "import slow_library",
    "has raised": "import atexit; atexit.register(stay); 1 / 0",
    "idle threads": """
        pool = concurrent.futures.ThreadPoolExecutor(); pool.submit(int).result()
        def checkpoint_worker(): queue.Queue().get()
        background(checkpoint_worker); background(threading.Event().wait)
        background(quietly, daemon=True)
        forward(stay)""",
    "idle pool": "pool = multiprocessing.get_context('fork').Pool(2); forward(stay)",
    "short steps": "print('ready')\nwhile True: time.sleep(0.03); forward(time.sleep, 0.001)",
    "sleeping thread": "background(quietly); forward(stay)",
    "sleeping thread after an exception": "background(quietly); print('ready'); 1 / 0",
    "launcher with no ranks": "launch_agent(stay)",
    "has closed its files": "os.closerange(3, 1000); forward(stay)",
}
MAY_BE_SAVING = {
    "torch.save": "save(stay)",
    "unknown code": "stay()",
    "the optimizer's state": "state_dict(stay)",
    "collective in a distributed checkpoint": "gather_object(barrier)",
    "save inside a step": "step(save, stay)",
    "step inside a save": "def save_model(): forward(stay)\nsave_model()",
    "import inside a save": "save(__import__, 'slow_library')",
    "writes what the device gives": "t = Tensor(); print('ready')\nsys.stdout.write(t.item())",
    "own module trains as it loads": "open('own.py', 'w').write('import __main__ as m; m.stay()')\n"
    "import own",
    "signal handler": "signal.signal(15, lambda *_: stay()); forward(signal.raise_signal, 15)",
    "thread": "background(os.read, os.pipe()[0], 1); forward(stay)",
    "thread that writes between sleeps": "background(slowly); forward(stay)",
    "daemon thread": "background(save, stay, daemon=True); forward(quietly)",
    "thread after an exception": "background(slowly); print('ready'); 1 / 0",
    "at exit after an exception": "import atexit; atexit.register(save, stay); 1 / 0",
    "forked process": "multiprocessing.get_context('fork').Process(target=stay).start()\n"
    "forward(quietly)",
}


@pytest.mark.parametrize("source", STOPPABLE.values(), ids=STOPPABLE)
def test_a_rank_with_nothing_to_lose_may_be_killed(attempt, source):
    run(attempt, script(attempt, source))
    assert becomes_stoppable(attempt)


@pytest.mark.parametrize("source", MAY_BE_SAVING.values(), ids=MAY_BE_SAVING)
def test_any_other_rank_is_left_alone_unless_it_is_suspected_of_a_hang(attempt, source):
    run(attempt, script(attempt, source))
    assert answers(attempt) & {"saving", "unknown"}
    assert attempt.may_be_saving(suspects=[1]) is True
    assert attempt.may_be_saving(suspects=[0]) is False


def test_a_rank_that_holds_the_gil_is_left_alone(attempt):
    run(attempt, script(attempt, "forward(ctypes.PyDLL(None).system, b'echo ready; sleep 600')"))
    assert {attempt.may_be_saving() for _ in range(10)} == {True}
    assert attempt.may_be_saving(suspects=[0]) is False


def test_a_rank_that_holds_the_gil_as_it_imports_its_framework_may_be_killed(attempt):
    run(attempt, script(attempt, "import jax", prelude=""))
    assert becomes_stoppable(attempt)


def test_one_rank_that_saves_protects_the_pod_until_it_is_done(attempt):
    os.mkfifo(attempt.directory / "disk")
    saver = script(attempt, "print('ready'); save(open, 'disk'); barrier()", "saver.py")
    run(attempt, f"{saver} & RANK=1 {script(attempt, 'barrier()')}", ready=2)
    wait_until(
        lambda: answers(attempt) == {"saving", "stoppable"} or attempt("hook.ranks.release()")
    )
    assert attempt.may_be_saving(suspects=[1]) is True
    (attempt.directory / "disk").write_text("")
    assert becomes_stoppable(attempt)


def test_no_save_begins_between_the_answer_and_the_kill(attempt):
    source = "print('ready')\nwhile True: forward(time.sleep, 0.05); save(print, 'saved')"
    run(attempt, script(attempt, source))
    size = "os.stat('out').st_size"
    # With the pause of 0.3 s between the two, six saves would begin.
    look = (
        f"attempt.may_be_saving(()) is False and (time.sleep(0.1), {size}, time.sleep(0.2), {size})"
    )
    _, before, _, after = wait_until(lambda: attempt(look))
    assert before == after
    # A rank that is not killed after all goes on.
    attempt.wait_for("saved", attempt.printed.count("saved") + 1)


@pytest.mark.parametrize(
    "command",
    [
        "echo ready; sleep 600",
        "{plain}",
        "{unhooked} rank.py",
        "{launcher}",
        "{probe}; {plain}",
        "{replaced}",
    ],
)
def test_the_hook_admits_that_it_sees_no_rank(attempt, command):
    stay = "import time; print('ready'); time.sleep(600)"
    shell = "['sh', '-c', 'echo ready; sleep 600']"
    look = "import importlib.util; importlib.util.find_spec('torch')\n"
    commands = {
        "plain": script(attempt, look + stay, "plain.py", prelude=""),
        "rank": script(attempt, "import torch\n" + stay, "rank.py", prelude=""),
        "launcher": script(attempt, f"launch_agent(subprocess.run, {shell})", "launcher.py"),
        "unhooked": f"{PYTHON} -Iu",
        "probe": script(attempt, "", "probe.py"),
        "replaced": script(attempt, f"os.execvp('sh', {shell})", "replaced.py"),
    }
    run(attempt, command.format(**commands))
    assert wait_until(lambda: attempt.may_be_saving() is not True)
    assert attempt.may_be_saving() is None


def test_files_from_an_earlier_container_are_no_ranks(attempt):
    pid = attempt("os.getpid()")
    (attempt.directory / f"hook/ranks/{pid}-{pid}").touch()
    run(attempt, "echo ready; sleep 600")
    assert attempt.may_be_saving() is None


def test_a_process_with_no_framework_gets_no_thread(attempt):
    source = "import os; print(len(os.listdir('/proc/self/task')), 'ready')"
    run(attempt, script(attempt, source, prelude=""))
    assert attempt.printed.startswith("1 ready")


# Counts each SIGTERM, and saves until the test lets it end. Its worker must live until then.
RANK = """
import os, select, signal, subprocess, torch
worker = subprocess.Popen(["sleep", "600"])
signals, entry = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(entry)
signal.signal(signal.SIGTERM, lambda *_: None)
os.write(1, b"ready\\n")
select.select([signals], [], [])
os.write(1, b"saving\\n")
while not os.path.exists("written"):
    select.select([], [], [], 0.01)
sigterms = os.read(signals, 9).count(signal.SIGTERM)  # The agent's SIGURG may have come too.
os.write(1, f"saved after {sigterms} signal, worker {worker.poll()}\\n".encode())
worker.kill()
"""
# Forwards SIGTERM as torchrun does.
LAUNCHER = """
import os, signal, subprocess, torch
ranks = [subprocess.Popen([sys.executable, "train.py"], start_new_session=True) for _ in range(2)]
signal.signal(signal.SIGTERM, lambda *_: [os.kill(each.pid, 15) for each in ranks])
print("ready")
for each in ranks:
    each.wait()
"""
WRAPPER = """
import os, signal, subprocess
child = subprocess.Popen([sys.executable, "launcher.py"])
signal.signal(signal.SIGTERM, {})
print("wrapped")
child.wait()
"""


@pytest.mark.parametrize("hooked", ["", "rm hook/sitecustomize.py; "], ids=["hook", "no hook"])
@pytest.mark.parametrize(
    "command",
    [
        "exec {launcher}",
        "{launcher}; echo goes on",
        "{launcher} 2>&1 | tee log",
        "exec > >(tee log); {launcher}; echo goes on",
        "sh -c '{launcher}; echo goes on' | cat; echo goes on",
        "trap 'kill $!; wait' TERM; {launcher} & wait",
        "trap 'kill $!; exit' TERM; {launcher} & wait",
        "trap 'echo put off' TERM; {launcher}",
        "timeout --foreground 600 {launcher}; echo goes on",
        "set -m; {launcher}; echo goes on",
        "{rank} & {rank} & echo ready; wait",
        "exec {forwards_and_exits}",
        "exec {exits}",
    ],
)
def test_every_rank_gets_one_sigterm_and_can_save(attempt, command, hooked):
    forwards = "lambda *_: (child.terminate(), os._exit(1))"
    commands = {
        "rank": script(attempt, RANK, prelude=""),
        "launcher": script(attempt, LAUNCHER, "launcher.py", prelude=""),
        "forwards_and_exits": script(attempt, WRAPPER.format(forwards), "a.py", prelude=""),
        "exits": script(attempt, WRAPPER.format("lambda *_: os._exit(1)"), "b.py", prelude=""),
    }
    run(attempt, hooked + command.format(**commands), ready=3)
    if not hooked:
        processes = 2 if "{rank}" in command else 3
        wait_until(lambda: attempt("len(hook.ranks.find())") == processes)
    attempt("attempt.terminate()")
    attempt.wait_for("saving", 2)
    states = "[processes.Process(pid).state for pid in processes.descendants()]"
    wait_until(lambda: "T" not in attempt(states))
    assert attempt("attempt.training")
    (attempt.directory / "written").touch()
    wait_until(lambda: attempt("attempt.code is not None and not attempt.training"))
    attempt.kill()
    attempt.wait_for("saved", 2)
    assert attempt.printed.count("saved after 1 signal, worker None") == 2
    assert "goes on" not in attempt.printed


@pytest.mark.parametrize("trainer", ["{rank}", "echo ready; sleep 600"])
def test_a_stray_daemon_is_not_waited_for(attempt, trainer):
    daemons = "(setsid sleep 600 & echo $!); (trap '' TERM; echo $BASHPID; exec sleep 600) &"
    attempt.start("bash", "-c", f"{daemons} {trainer.format(rank=script(attempt, 'stay()'))}; :")
    attempt.wait_for("\n", 3)
    pids = [int(line) for line in attempt.printed.split() if line.isdigit()]
    attempt("attempt.terminate()")
    wait_until(lambda: attempt("attempt.code is not None and not attempt.training"))
    assert attempt("attempt.code") == 128 + signal.SIGTERM
    assert list(map(alive, pids)) == [True, True]
    attempt.kill()
    assert list(map(alive, pids)) == [False, False]


@pytest.mark.one_python
def test_a_sleeping_rank_runs_its_handler_though_another_thread_has_taken_the_signal(attempt):
    source = """
        signal.signal(signal.SIGTERM, lambda *_: print("saving"))
        background(quietly, daemon=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        stay()
        """
    run(attempt, script(attempt, source) + "; true")
    attempt("attempt.terminate()")
    attempt.wait_for("saving")


def test_torchruns_sigterm_spares_the_workers_of_a_rank(attempt):
    script(attempt, RANK, prelude="")
    launcher = LAUNCHER.replace("os.kill(", "os.killpg(")
    launcher = script(attempt, launcher, "launcher.py", "import torch.distributed.launcher.api")
    run(attempt, launcher, ready=3)
    wait_until(lambda: attempt("len(hook.ranks.find())") == 3)
    attempt("attempt.terminate()")
    attempt.wait_for("saving", 2)
    (attempt.directory / "written").touch()
    attempt.wait_for("saved", 2)
    assert attempt.printed.count("saved after 1 signal, worker None") == 2
