"""A warm start is a cold start, only sooner. The libraries here are small fakes."""

import asyncio
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.agent_program import PYTHON
from tests.support.warm_job import Job, is_gone
from training_operator.agent.program import memory, proxy, stacks
from training_operator.testing.waiting import eventually


@pytest.fixture
def job(operator):
    return Job(operator)


async def test_a_warm_process_sees_what_a_cold_one_does(job):
    job.write("own.py", "LOADED_IN = open('attempt').read()")
    job.write("site-packages/noisy.py", "print('noisy loads')")
    inherited = "umask 027; ulimit -n 900; trap '' HUP"
    job.write("run.sh", f"{inherited}; {PYTHON} train.py $(cat attempt) 7<attempt; exit")
    script = """
        import multiprocessing, resource, signal, traceback
        os.environ["MODE"] = "fast"
        print("before noisy")
        import library, noisy, own
        def square(x):
            return x * x
        if __name__ == "__main__":
            say(
                library=library.LOADED_IN, own=own.LOADED_IN, arguments=sys.argv,
                descriptor=os.read(7, 9).decode(), attempt=ATTEMPT,
                same=[
                    __name__, __file__, sys.path, os.getcwd(), os.umask(0), library.MODE,
                    sorted(os.environ), len(traceback.extract_stack()),
                    resource.getrlimit(resource.RLIMIT_NOFILE), int(signal.getsignal(1)),
                    open(f"/proc/{os.getppid()}/comm").read(), os.getpgrp() == os.getpid(),
                    os.nice(0), os.sched_getscheduler(0), open("/proc/self/oom_score_adj").read(),
                    open("/proc/self/comm").read(), sys.stdout.seekable(),
                    multiprocessing.get_context("fork").Pool(1).map(square, [3]),
                ],
            )
    """
    await job.start(script, "sh", "run.sh")
    (standby,) = await eventually(lambda: job.standbys)
    assert b"train.py" not in Path(f"/proc/{standby}/cmdline").read_bytes()

    assert await job.restart() == ("Warm", "")

    cold, warm = job.said
    assert warm.pop("same") == cold["same"]
    assert warm == {
        "library": "0",
        "own": "1",
        "arguments": ["train.py", "1"],
        "descriptor": "1",
        "attempt": 1,
    }
    assert job.agent.stdout.count(b"before noisy\nnoisy loads\n{") == 2
    (stack,) = stacks.take_stacks(job.agent.process.pid)
    assert "train.py" in stack.frames[0]


LAUNCHER = """
import os, signal, subprocess, sys, library
child = subprocess.Popen([sys.executable, "train.py"], start_new_session=True)
print('{"proxy": %d}' % child.pid)
code = child.wait()
print('{"code": %d}' % code)
signal.pause()
"""
RANK = """
    import library, signal, subprocess
    helper = subprocess.Popen(["sleep", "600"])
    def on_signal(number, _):
        say(signal=number)
    signal.signal(signal.SIGUSR1, on_signal)
    signal.signal(signal.SIGUSR2, lambda *_: sys.exit(75))
    say(pid=os.getpid(), helper=helper.pid, leads=os.getsid(0) == os.getpid(), loaded=library.LOADED_IN)
"""  # noqa: E501


@pytest.mark.parametrize(
    ("send", "number", "code"),
    [
        (os.kill, signal.SIGUSR2, 75),
        (os.kill, signal.SIGKILL, -9),
        (os.killpg, signal.SIGTERM, -15),
        (os.killpg, signal.SIGKILL, -9),
    ],
    ids=["exit", "kill -9", "killpg", "killpg -9"],
)
@pytest.mark.one_python
async def test_a_launcher_signals_and_reaps_a_warm_rank_as_a_cold_one(job, send, number, code):
    job.write("launch.py", LAUNCHER)
    await job.start(RANK, PYTHON, "launch.py")
    assert await job.restart(standbys=2) == ("Warm", "")
    said = {name: value for each in job.said for name, value in each.items()}
    assert said["leads"] and said["loaded"] == "0" and said["pid"] != said["proxy"]
    os.kill(said["proxy"], signal.SIGUSR1)
    await eventually(lambda: job.said[-1] == {"signal": signal.SIGUSR1})

    send(said["proxy"], number)

    await eventually(lambda: job.said[-1] == {"code": code})
    await eventually(lambda: is_gone(said["pid"]))
    if send is os.killpg:
        await eventually(lambda: is_gone(said["helper"]))
    else:
        assert not is_gone(said["helper"])


async def test_a_warm_rank_gets_a_signal_that_came_while_its_proxy_was_paused(job):
    """The agent pauses proxies as it passes SIGTERM down, and a death here loses the save."""
    job.write("launch.py", LAUNCHER)
    await job.start(RANK, PYTHON, "launch.py")
    assert await job.restart(standbys=2) == ("Warm", "")
    pid = [each["proxy"] for each in job.said if "proxy" in each][-1]
    os.kill(pid, signal.SIGSTOP)
    await asyncio.sleep(1.1 * proxy.CHECK_SECONDS)  # The pause outlasts any wait of the proxy.
    before = len(job.said)

    os.kill(pid, signal.SIGUSR1)
    os.kill(pid, signal.SIGCONT)

    assert await eventually(lambda: job.said[before:]) == [{"signal": signal.SIGUSR1}]


@pytest.mark.one_python
async def test_a_warm_ranks_proxy_ends_if_the_standbys_directory_is_gone(job):
    job.write("launch.py", LAUNCHER)
    await job.start(RANK, PYTHON, "launch.py")
    assert await job.restart(standbys=2) == ("Warm", "")
    pid = [each["pid"] for each in job.said if "pid" in each][-1]

    shutil.rmtree(job.operator.directory / f"hook/warm/{pid}")

    await eventually(lambda: job.said[-1] == {"code": -9})


@pytest.mark.one_python
async def test_a_warm_rank_gets_one_sigterm_and_time_to_save_behind_a_shell(job):
    script = """
        import library, signal
        def save(*_):
            say(saves=ATTEMPT)
            time.sleep(0.3)
            say(saved=ATTEMPT)
            sys.exit(0)
        signal.signal(signal.SIGTERM, save)
    """
    shell = f"trap 'kill $!; exit' TERM; {PYTHON} train.py & wait"
    await job.start(script, "sh", "-c", shell)
    assert await job.restart() == ("Warm", "")
    idle = set(await eventually(lambda: job.standbys[1:] and job.standbys))

    job.agent.process.terminate()

    assert await job.agent.exit_code() == 143
    assert job.said == [{"saves": 0}, {"saved": 0}, {"saves": 1}, {"saved": 1}]
    await eventually(lambda: all(map(is_gone, idle)))


async def test_a_warm_ranks_exception_and_exit_code_are_the_cause(job):
    script = """
        import library, signal
        def fail(*_):
            raise OSError("shard 17")
        signal.signal(signal.SIGUSR1, fail)
    """
    await job.start(script)
    assert await job.restart() == ("Warm", "")

    job.agent.process.send_signal(signal.SIGUSR1)

    failure = await job.operator.failure(attempt=1, state="Stopped")
    assert failure["message"].startswith("OSError: shard 17\n  train.py:")
    assert failure["exitCode"] == 1


GIB = 2**30


@pytest.mark.one_python
@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/pod", {"memory.max": 4 * GIB, "memory.current": 3 * GIB, "pod/memory.max": "max"}),
        (
            "4:memory:/pod\n0::/",
            {"memory/memory.limit_in_bytes": 4 * GIB, "memory/memory.usage_in_bytes": 3 * GIB},
        ),
    ],
    ids=["v2", "v1"],
)
def test_standbys_leave_a_quarter_of_the_tightest_limit_free(monkeypatch, tmp_path, group, files):
    prefix = "total_" if "memory" in group else ""
    cached = f"{prefix}active_file {GIB // 4}\n{prefix}inactive_file {GIB // 4}"
    for name, text in (files | {"memory.stat": cached, "memory/memory.stat": cached}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(str(text))
    node = f"MemTotal: {64 * 2**20} kB\nMemAvailable: {60 * 2**20} kB"
    given, read = {"/proc/self/cgroup": group, "/proc/meminfo": node}, memory.read
    monkeypatch.setattr(memory, "CGROUPS", str(tmp_path))
    monkeypatch.setattr(memory, "read", lambda p: given[p].encode() if p in given else read(p))

    assert memory.room() == (1.5 * GIB, 0.5 * GIB)


@pytest.mark.one_python
async def test_a_standby_that_gives_up_is_not_taken_for_a_rank_that_has_left(job):
    job.write("own.py", "")
    job.write("site-packages/unsafe.py", "import own")
    launch = f"TORCHELASTIC_RUN_ID=job RANK=1 {PYTHON} train.py; exit"
    job.write("site-packages/torch.py", "")
    script = """
        import torch, unsafe
        for step in range(1, 10**6):
            print("step", step)
            time.sleep(600 if os.path.exists("hang") else 0.1)
    """
    await job.start(script, "sh", "-c", launch)
    await eventually(lambda: job.standbys)

    job.write("hang", "")
    job.operator.direct("Run", 0, stepOverdue=True)

    report = await job.operator.report(standsStill=True)
    assert [(each["rank"], each["state"]) for each in report["stacks"]] == [(1, "")]


@pytest.mark.one_python
async def test_a_pod_that_shows_no_step_loads_standbys_once_the_job_has_made_one(job):
    await job.start("import library; say(began=True); time.sleep(600)")
    await eventually(lambda: job.said)
    assert not list(job.directory.glob("hook/warm/*"))
    job.operator.direct("Run", 0, hasStepped=True)
    await eventually(lambda: job.standbys)
