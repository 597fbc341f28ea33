"""A standby: a Python process that has imported its libraries, and waits in the hook.

It has the command line of the process that it stands in for. A new such process hands it its
descriptors, arguments and variables. The hook then returns, and Python runs the program as ever.
"""

from __future__ import annotations

import _socket
import fcntl
import marshal
import os
import select
import sys
from time import thread_time

from . import conditions, events
from .conditions import differences, is_of_an_attempt, scheduled_seconds
from .intercept import intercept
from .preload import Preload, set_variables
from .proxies import STANDBY, set_arguments, set_name
from .proxy import MAX_DESCRIPTORS, address_in, receive
from .replay import Replay
from .standby_watch import StandbyWatch
from .warm import announce_cold_start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from . import Json

# The standby's own descriptors have numbers from here on, to leave the program its usual ones.
FIRST_DESCRIPTOR = 200
# The standby looks this often, in CPU time, at whether other processes want its CPU.
SLICE_SECONDS = 0.02
_F_SETSIG, _SIGKILL = 10, 9


class Standby:
    def __init__(self, slot: str) -> None:
        events.is_muted = True
        self._slot, self._watch = slot, StandbyWatch()
        self._start = conditions.describe_start()
        set_name(STANDBY)
        set_arguments([STANDBY])
        # standby_launch.py has left these two open.
        recipe, agent = map(int, os.readlink(f"{slot}/descriptors").split())
        with open(recipe, "rb") as file:
            self._recipe: Json = eval(file.read(), {})
        self._agent = _moved(agent)
        self._reserved = self._reserve_descriptors()
        self._listener = _socket.socket(fileno=_moved(_socket.socket(_socket.AF_UNIX).detach()))
        address_in(slot, "socket", self._listener.bind)
        self._listener.listen(1)
        self._worked, self._delayed = thread_time(), _run_queue_seconds()
        self._is_wanted = False
        self._preload = Preload(self._rest, self._give_up)

    def wait(self) -> None:
        """Returns as the process that has asked for it. Raises if it is not to run."""
        preload = self._preload
        self._watch.intercept_calls()
        for stream in (sys.stdout, sys.stderr):
            intercept(stream, "write", lambda _: setattr(preload, "writes", True))
        for entry in self._recipe["imports"]:
            if self._is_wanted or not preload.load(entry):
                break
        preload.finish()
        self._watch.prepare()
        replay = Replay(preload, self._start_cold)
        os.mkdir(f"{self._slot}/ready")
        self._sleep(None)
        number, _ = self._listener._accept()  # type: ignore[attr-defined]
        proxy = _socket.socket(fileno=_moved(number))
        _, attached, _, _ = proxy.recvmsg(1, _socket.CMSG_SPACE(4 * (MAX_DESCRIPTORS + 2)))
        descriptors = [_moved(each) for each in memoryview(attached[0][2]).cast("i")]
        request: Json = marshal.loads(receive(proxy))
        if why := self._objection(request["start"]):
            proxy.sendall(os.fsencode(why))
            raise RuntimeError(why)
        self._take_over(request, descriptors)
        self._watch.act_for(request["proxy"])
        proxy.sendall(b"+")
        if proxy.recv(1) != b"+":
            raise RuntimeError("the proxy has gone")
        proxy.close()
        events.is_muted = False
        events.send("warm", proxy=request["proxy"])
        self._watch.take_over(self._start, preload, replay)
        replay.begin()

    def _reserve_descriptors(self) -> set[int]:
        """Keeps libraries from the numbers that the process will bring, and keeps their output."""
        for number in (1, 2):
            path = f"{self._slot}/output"
            os.dup2(file := os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), number)
            os.unlink(path)
            os.close(file)
        wanted = set(self._recipe["start"]["descriptors"]) - set(conditions.open_files())
        for number in wanted:
            os.dup2(0, number)
        return {0, 1, 2, *wanted}

    def _rest(self) -> None:
        """Makes way while CPUs are short. Without privileges, a low priority could not be undone.

        A process that has had to wait for a CPU has kept another waiting for about as long.
        """
        if self._is_wanted or (worked := thread_time() - self._worked) < SLICE_SECONDS:
            return
        delayed = _run_queue_seconds() - self._delayed
        self._sleep(min(worked, delayed) * (1 / self._recipe["share"] - 1))
        self._worked, self._delayed = thread_time(), _run_queue_seconds()

    def _sleep(self, seconds: float | None) -> None:
        """Ends early when a process asks for this standby."""
        poll = select.poll()
        poll.register(self._agent, select.POLLIN)
        poll.register(self._listener, select.POLLIN)
        ready = [number for number, _ in poll.poll(None if seconds is None else seconds * 1000)]
        if self._agent in ready:
            os._exit(0)
        self._is_wanted = bool(ready)

    def _give_up(self, name: str, why: str) -> NoReturn:
        try:
            os.symlink(f"{name} {why}", f"{self._slot}/limit")
        finally:
            os._exit(0)

    def _objection(self, start: Json) -> str:
        """Why this standby would differ from a cold start of the process, if it would."""
        own, preload = self._start, self._preload
        if found := differences(own["inherited"], start["inherited"]):
            return f"the standby has another {found[0]}"
        reads = set().union(*(each.reads for each in preload.loaded))
        for name in differences(own["variables"], start["variables"]):
            if name in reads or name in preload.variables or not is_of_an_attempt(name):
                return f"the variable {name} has changed"
        if preload.reads_arguments and own["arguments"] != start["arguments"]:
            return "its arguments have changed, and a library reads them as it loads"
        if (set(start["descriptors"]) - self._reserved) & set(conditions.open_files()):
            return "it has a descriptor whose number the standby uses"
        edited = (e for e, then in self._recipe["own"].items() if conditions.stamp(e) != then)
        file = next(edited, "") or preload.changed_file()
        return file and f"{file} has changed"

    def _take_over(self, request: Json, descriptors: list[int]) -> None:
        self._start = start = request["start"]
        self._listener.close()
        *inherited, of_process, of_group = descriptors
        for number in (self._agent, *(self._reserved - set(start["descriptors"]))):
            os.close(number)
        for source, number in zip(inherited, start["descriptors"]):
            os.dup2(source, number)
            os.close(source)
        if request["leads"] == "session":
            os.setsid()
        elif request["leads"] == "group":
            os.setpgid(0, 0)
        _die_with(of_process, os.getpid())
        _die_with(of_group, -os.getpgrp())
        os.chdir(start["inherited"]["directory"])
        set_variables({**request["environment"], **self._preload.variables})
        sys.argv[1:] = start["arguments"]
        command = [*start["program"], *start["arguments"]]
        getattr(sys, "orig_argv", [])[:] = command
        set_arguments(command)
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write(request["oom_score"])
        set_name(request["name"])

    def _start_cold(self, why: str) -> None:
        """Runs the program from its beginning, as the same process."""
        start = self._start
        announce_cold_start(why)
        os.write(2, os.fsencode(f"training-agent: starting again, cold, as {why}\n"))
        os.chdir(start["inherited"]["directory"])
        command = [*start["program"], *start["arguments"]]
        os.execve(start["inherited"]["interpreter"], command, start["variables"])


def _moved(number: int) -> int:
    moved = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR)
    os.close(number)
    return moved


def _die_with(pipe: int, target: int) -> None:
    """The kernel kills the process or group when the pipe's other end closes, even after exec."""
    os.set_inheritable(pipe, True)
    fcntl.fcntl(pipe, fcntl.F_SETOWN, target)
    fcntl.fcntl(pipe, _F_SETSIG, _SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _run_queue_seconds() -> float:
    """Where the kernel does not count the wait for a CPU, all work is taken to have had one."""
    scheduled = scheduled_seconds("/proc/thread-self")
    return scheduled[1] if scheduled else thread_time()
