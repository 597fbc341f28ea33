"""The hook's work in one process: it watches what the process does, and tells the agent.

Every Python process of the command loads this file, so it imports little.

It wraps sys.excepthook, sys.exit, os._exit, os.waitpid, os.kill, os.killpg and the standard
streams' write, and adds an optimizer hook to PyTorch.
"""

from __future__ import annotations

import _thread
import atexit
import faulthandler
import os
import sys

from .ending import Ending, chain, frames_of, stack_of, uncaught
from .events import HERE, agent_is_stopping, send
from .intercept import intercept
from .launchers import follow_fewer_pods, spare_data_loaders, watch_children
from .membership import JOINED, LAUNCHED, USES_FRAMEWORK, Membership, is_retried
from .proxies import DIRECTORY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, TracebackType
    from typing import Any

    from . import Json
    from .journal import Journal
    from .responder import Responder
    from .step_counter import StepCounter

FRAMEWORKS = ("torch", "jax")
_STACKS_SIGNAL = 50
_FETCHERS = "torch.utils.data._utils.fetch"


class Watch:
    def __init__(self) -> None:
        self.member, self.ending = Membership(), Ending()
        self.framework = ""
        self._responder: Responder | None = None
        self._counter: StepCounter | None = None
        self._journal: Journal | None = None
        self._directory, self._main_thread = os.getcwd(), _thread.get_ident()
        self._has_raised, self._group_size = False, 0
        # This is taken before gevent can replace it.
        self._start_thread = _thread.start_new_thread
        self._excepthook = sys.excepthook
        # What to do once a module has been imported as far as the attribute.
        self._awaited: dict[tuple[str, str], Callable[[Any], object]] = {
            ("torch.distributed.distributed_c10d", "_update_default_pg"): self._watch_torch,
            ("torch.optim.optimizer", "register_optimizer_step_post_hook"): self._watch_steps,
            ("jax._src.distributed", "global_state"): self._watch_jax,
        }
        if self.member.is_helper:
            self._awaited[_FETCHERS, "_MapDatasetFetcher"] = self._watch_loader

    def install(self) -> None:
        """Does not return if a standby takes the process's place."""
        try:
            follow_fewer_pods()
            if os.path.isdir(f"{HERE}/{DIRECTORY}") and not self.member.is_helper:
                from .warm import begin

                self._keep_journal(begin(self))
        except Exception:
            pass
        self._introduce()
        sys.meta_path.insert(0, self)
        self.intercept_calls()

    def intercept_calls(self) -> None:
        """Libraries keep some of these functions as they load, so a standby does this first."""
        sys.excepthook = self.excepthook
        os.register_at_fork(after_in_child=self._after_fork)
        # The handler that is registered first runs last.
        atexit.register(self._at_exit)
        for stream in (sys.stdout, sys.stderr):
            intercept(stream, "write", self._on_write)
        intercept(sys, "exit", self._on_exit)
        intercept(os, "_exit", self._on_immediate_exit)
        watch_children()

    def act_for(self, proxy: int) -> None:
        from .warm import take_parent_of

        take_parent_of(proxy)
        self.member = Membership()

    def _keep_journal(self, start: Json | None) -> Journal | None:
        if start:
            from .journal import Journal

            self._journal = Journal(start, lambda: self.member.level == JOINED)
        return self._journal

    # What the process is.

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Python calls this for each import. It finds nothing."""
        try:
            if self._journal:
                self._journal.on_import(name)
        except Exception:
            self._journal = None
        try:
            self._watch_imported()
            if name == "torch.distributed.launcher.api":
                spare_data_loaders()
            elif name == "mpi4py.MPI" and _is_import():
                self._join(None)
            elif name in FRAMEWORKS and self.framework not in sys.modules and _is_import():
                self.framework = name
                self._use_framework()
        except Exception:
            pass

    def _watch_imported(self) -> None:
        for module, attribute in list(self._awaited) if self.framework else ():
            if hasattr(sys.modules.get(module), attribute):
                self._awaited.pop((module, attribute))(sys.modules[module])

    def _watch_torch(self, c10d: Any) -> None:
        def on_default_group(group: Any) -> None:
            if group is None:
                self._leave()
            else:
                self._group_size = group.size()
                self._join(group.rank())

        intercept(c10d, "_update_default_pg", on_default_group)

    def _watch_steps(self, optimizer: Any) -> None:
        torch = sys.modules["torch"]

        def count(stepped: Any) -> None:
            self._count_step(stepped)

        count_untraced = getattr(torch, "_disable_dynamo", lambda function: function)(count)

        def on_step(stepped: Any, *_: object) -> None:
            self.ending.on_step()
            # PyTorch's own optimizers break the compiled graph anyway. Others may need it whole.
            is_traced = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)
            if not is_traced() or "differentiable" in stepped.defaults:
                count_untraced(stepped)

        optimizer.register_optimizer_step_post_hook(on_step)

    def _watch_jax(self, distributed: Any) -> None:
        state = distributed.global_state
        intercept(state, "initialize", after=lambda _: self._join(state.process_id))

    def _watch_loader(self, fetchers: Any) -> None:
        from .loaders import time_fetches

        time_fetches(fetchers, self.member.rank_pid)

    def _count_step(self, optimizer: Any) -> None:
        try:
            if self._counter is None and not self.member.is_helper:
                self._end_start_up()
                from .step_counter import StepCounter

                self._counter = StepCounter(lambda: send("stepped"))
                if self._group_size > 1:
                    from .profiler import Profiler

                    self._start_thread(Profiler(self._counter, self._tell_profile).run, ())
            if self._counter:
                self._counter.on_step(optimizer)
        except Exception:
            pass

    def _end_start_up(self) -> None:
        if self._journal:
            self._journal.close()

    def _tell_profile(self, profile: Json) -> None:
        work = self._counter.work if self._counter else ""
        send("profiled", rank=self.member.number(), work=work, directory=self._directory, **profile)

    def _use_framework(self) -> None:
        from .responder import Responder

        if not self.member.is_helper and self.member.level < USES_FRAMEWORK:
            self.member.level = USES_FRAMEWORK
            self._introduce()
        self._responder = Responder(self.framework, self._look)
        self._start_thread(self._responder.run, ())

    def _join(self, number: int | None) -> None:
        if not self.member.is_helper and self.member.pid == os.getpid():
            is_new = self.member.level < JOINED
            self.member.join(number)
            if is_new:
                self._introduce()
            else:
                self._tell("started", [])

    def _introduce(self) -> None:
        member = self.member
        if member.level >= USES_FRAMEWORK:
            self._tell("started", [])
        # The agent reads the file through /proc, so it needs no name and goes with the process.
        path = f"{HERE}/stacks-{member.pid}-{member.number()}-{member.level}"
        stacks = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.unlink(path)
        faulthandler.register(_STACKS_SIGNAL, stacks, all_threads=False)

    def _after_fork(self) -> None:
        """A child of multiprocessing may be a rank or save for one, unless it loads data."""
        try:
            self.member, self._main_thread = Membership(forked=True), _thread.get_ident()
            self._counter = None
            files = [frame.f_code.co_filename for frame, _ in stack_of(sys._getframe(1))]
            loads_data = any("/torch/utils/data/" in file for file in files)
            if loads_data and self.member.is_helper:
                self._watch_loader(sys.modules[_FETCHERS])
            if self._responder and files[-1].endswith("/popen_fork.py") and not loads_data:
                self._use_framework()
        except Exception:
            pass

    # How the process ends.

    def excepthook(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        # torchrun answers the agent's SIGTERM with a long traceback, which would bury the cause.
        if kind.__name__ == "SignalException" and agent_is_stopping():
            return
        try:
            # A program may also call this hook itself, to print an exception that it handles.
            if error is getattr(sys, "last_value", None) and not hasattr(sys, "ps1"):
                self._raise(error)
        except Exception:
            pass
        self._excepthook(kind, error, trace)

    def _raise(self, error: Any) -> None:
        if self._has_raised or isinstance(error, KeyboardInterrupt):
            return
        self._has_raised = True
        children = []
        if type(error).__name__ == "ChildFailedError":
            children = [(each.pid, rank, each.exitcode) for rank, each in error.failures.items()]
        frames = [frame for frame, _ in frames_of(error)]
        self._tell("raised", frames, error=chain(error), children=children)
        if self._responder and self.member.level >= LAUNCHED:
            self._start_thread(self._responder.end_if_idle, ())

    def _on_write(self, text: str) -> None:
        self.ending.on_write(text)
        if self._journal:
            self._journal.on_write()
        if self._counter:
            self._counter.on_write(text)
        if error := uncaught():
            self._raise(error)

    def _on_exit(self, status: object = None) -> None:
        if _thread.get_ident() == self._main_thread:
            self.ending.on_exit(status, caller := sys._getframe(2))
            self.member.number(frame for frame, _ in stack_of(caller))

    def _on_immediate_exit(self, code: int) -> None:
        if self.member.level >= USES_FRAMEWORK:
            self.ending.on_exit(code, sys._getframe(2))
            self._leave()

    def _at_exit(self) -> None:
        try:
            if error := uncaught():
                self._raise(error)
            self._leave()
            if self._counter:
                self._counter.on_exit()
            if self._responder:
                self._responder.on_exit()
        except Exception:
            pass

    def _leave(self) -> None:
        reason = self.ending.reason(sys.exc_info()[1])
        if not self._has_raised and (reason["error"] or self.member.level >= USES_FRAMEWORK):
            self._tell("left", [], **reason)
        elif reason["code"] and not self._has_raised:
            send("exits", code=reason["code"])

    def _look(self, watches: bool) -> Json:
        """What the responder tells the agent of a rank that may hang."""
        from .inspection import inspect_rank, is_busy

        busy = {"busy": True} if watches and is_busy() else {}
        found, reason = inspect_rank(self.ending)
        if reason and not self._has_raised:
            self._tell("troubled", [], **reason)
        return {**found, **busy}

    def _tell(self, event: str, frames: list[FrameType], **fields: object) -> None:
        if (member := self.member).pid != os.getpid() or member.is_helper:
            return
        joins = any(frame.f_code.co_name == "init_process_group" for frame in frames)
        is_launcher = "torch.distributed.launcher.api" in sys.modules and member.level < LAUNCHED
        # JAX has no optimizer to watch, so any use of its devices may have been a step.
        used_jax = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
        send(
            event,
            parents=(os.getppid(), os.getpgrp()),
            level=JOINED if joins else member.level,
            rank=None if is_launcher and not joins else member.number(frames),
            group_size=self._group_size,
            launched=member.is_launched,
            was_given_rank=member.was_given_rank,
            retried=is_retried(),
            stepped=self.ending.has_stepped or bool(used_jax),
            directory=self._directory,
            **fields,
        )


def _is_import() -> bool:
    """importlib.util.find_spec() also asks the finders, and imports nothing."""
    callers = stack_of(sys._getframe(1))[-5:]
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in callers)
