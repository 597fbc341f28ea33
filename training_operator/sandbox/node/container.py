"""One container: a local process, restarted by its policy, and the status that describes it."""

import asyncio
import contextlib
import os
import signal
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Protocol

from training_operator.client.log_lines import BAR_SECONDS
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.sandbox import pod_status
from training_operator.sandbox.errors import MissingInput, Unsupported
from training_operator.sandbox.node.launch import Launch
from training_operator.sandbox.node.logs import RunLog
from training_operator.sandbox.node.machine import Machine
from training_operator.sandbox.node.probes import Prober
from training_operator.sandbox.pod_status import running, terminated, waiting, with_state

# A kubelet waits 10 s to 5 min between restarts. Ours are shorter, as a user is waiting.
FIRST_BACKOFF = 1
MAX_BACKOFF = 30
INPUT_RETRY = 1
KILLED = 128 + signal.SIGKILL
# The kubelet's limits on a termination message, and on the log that may stand in for one.
MESSAGE_BYTES = 4096
LOG_BYTES = 2048
LOG_LINES = 80
LONGEST_LINE = 64 * 1024


class Observer(Protocol):
    """Receives each line that a pod prints, and the reason if a pod cannot run."""

    def output(self, pod: Json, container: str, line: str) -> None: ...

    def refused(self, pod: Json, reason: str) -> None: ...


class Container:
    def __init__(
        self,
        client: Client,
        machine: Machine,
        observer: Observer,
        pod: Json,
        spec: Json,
        report: Callable[[], Awaitable[None]],
    ) -> None:
        self.spec = spec
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
        self.status = pod_status.container_status(spec, waiting(reason))
        self.started = asyncio.Event()
        """Set once the container has started, or it is clear that it never will."""
        self.passed_startup = asyncio.Event()
        """The same, but it waits for the startup probe too."""
        self._client, self._machine, self._observer = client, machine, observer
        self._pod, self._report = pod, report
        self._stopped = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._log: deque[str] = deque(maxlen=LOG_LINES)
        self._run_log = RunLog()

    @property
    def succeeded(self) -> bool:
        return bool(self.status["state"].get("terminated", {}).get("exitCode") == 0)

    async def run(self, policy: str) -> None:
        """Returns when the container has ended for good."""
        backoff = FIRST_BACKOFF
        while launch := await self._prepare():
            with self._machine.execs.running(self._pod, self.spec["name"], launch):
                await self._run_once(launch)
            final = policy == "Never" or (policy == "OnFailure" and self.succeeded)
            if final or self._stopped.is_set():
                break
            self.status["lastState"] = self.status["state"]
            self._run_log.awaits_restart = True
            name = self.spec["name"]
            await self._wait("CrashLoopBackOff", f"back-off {backoff}s restarting {name}", backoff)
            backoff = min(backoff * 2, MAX_BACKOFF)
        self.started.set()
        self.passed_startup.set()
        await self._report()

    def stop(self) -> None:
        """Sends SIGTERM, and rules out another start."""
        if self._process and self._process.returncode is None and not self._stopped.is_set():
            # `terminate` would poll the process, and asyncio could then miss its exit code.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)
        self._stopped.set()

    def kill(self) -> None:
        self._stopped.set()
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def mark_terminated(self) -> None:
        """Gives a container that was waiting when its pod was stopped a final state."""
        if "waiting" in self.status["state"]:
            unknown = terminated({}, KILLED, "ContainerStatusUnknown")
            self.status = with_state(self.status, self.status.pop("lastState", unknown))

    async def _prepare(self) -> Launch | None:
        while not self._stopped.is_set():
            try:
                launch = await self._machine.launch(self._client, self._pod, self.spec)
                return None if self._stopped.is_set() else launch
            except MissingInput as error:
                await self._wait("CreateContainerConfigError", str(error), INPUT_RETRY)
            except (Unsupported, OSError) as error:
                self._observer.refused(self._pod, f"container {self.spec['name']}: {error}")
                await self._wait("Unsupported", str(error), None)
        return None

    async def _wait(self, reason: str, message: str, seconds: float | None) -> None:
        self.status = with_state(self.status, waiting(reason, message))
        await self._report()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    async def _run_once(self, launch: Launch) -> None:
        self._log.clear()
        self._run_log = self._machine.logs.begin(self._pod, self.spec["name"])
        for warning in launch.warnings:
            self._print(os.fsencode(f"sandbox: {warning}"))
        self._process = process = await launch.start(launch.command, asyncio.subprocess.PIPE)
        assert process.stdin and process.stdout
        try:
            if self._stopped.is_set():
                self.kill()
            self.status["restartCount"] += "lastState" in self.status
            self.status = with_state(self.status, running())
            self.status["started"] = "startupProbe" not in self.spec
            self.status["ready"] = self.status["started"] and "readinessProbe" not in self.spec
            self.started.set()
            if self.status["started"]:
                self.passed_startup.set()
            await self._report()
            async with asyncio.TaskGroup() as tasks:
                probing = tasks.create_task(self._probe(launch, process))
                await self._read(process.stdout)
                probing.cancel()
        finally:
            self._run_log.end()
            process.stdin.close()
            await process.stdout.read()  # asyncio reports no exit while output is unread.
            code = await process.wait()
        code = code if code >= 0 else 128 - code
        ended = terminated(self.status["state"], code, message=self._message(launch, code))
        self.status = with_state(self.status, ended)

    async def _probe(self, launch: Launch, process: asyncio.subprocess.Process) -> None:
        prober = Prober(self.spec, launch, self._pod["status"]["podIP"])
        if "startupProbe" in self.spec:
            if not await anext(prober.verdicts("startupProbe")):
                await self._end_unhealthy(process, "startupProbe")
                return
            self.status |= {"started": True, "ready": "readinessProbe" not in self.spec}
            await self._report()
            self.passed_startup.set()
        async with asyncio.TaskGroup() as tasks:
            if "readinessProbe" in self.spec:
                tasks.create_task(self._probe_readiness(prober))
            if "livenessProbe" in self.spec:
                await anext(
                    passed async for passed in prober.verdicts("livenessProbe") if not passed
                )
                await self._end_unhealthy(process, "livenessProbe")

    async def _probe_readiness(self, prober: Prober) -> None:
        async for ready in prober.verdicts("readinessProbe"):
            if ready != self.status["ready"]:
                self.status["ready"] = ready
                await self._report()

    async def _end_unhealthy(self, process: asyncio.subprocess.Process, probe: str) -> None:
        """Ends this run. The restart policy decides whether there is another."""
        if self._stopped.is_set() or process.returncode is not None:
            return
        self._observer.output(self._pod, self.spec["name"], f"sandbox: the {probe} failed")
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)
        grace = "terminationGracePeriodSeconds"
        await asyncio.sleep(self.spec[probe].get(grace, self._pod["spec"][grace]))
        assert process.stdin
        process.stdin.close()

    async def _read(self, output: asyncio.StreamReader) -> None:
        rest, bar_due = b"", 0.0
        while chunk := await output.read(LONGEST_LINE):
            # A progress bar ends its drawings with a carriage return. Few of them are shown.
            lines = (rest + chunk).splitlines(keepends=True)
            unfinished = not lines[-1].endswith(b"\n") and len(lines[-1]) < LONGEST_LINE
            rest = lines.pop() if unfinished else b""
            for line in lines:
                if not line.endswith(b"\r"):
                    self._print(line)
                elif line.strip() and time.monotonic() >= bar_due:
                    bar_due = time.monotonic() + BAR_SECONDS
                    self._print(line)
        if rest:
            self._print(rest)

    def _print(self, line: bytes) -> None:
        self._log.append(line.rstrip(b"\r\n").decode(errors="replace"))
        self._run_log.add(self._log[-1])
        self._observer.output(self._pod, self.spec["name"], self._log[-1])

    def _message(self, launch: Launch, code: int) -> str:
        message = b""
        with contextlib.suppress(OSError):
            message = launch.termination_log.read_bytes()[-MESSAGE_BYTES:]
        if code and not message and self.spec["terminationMessagePolicy"] != "File":
            message = "".join(f"{line}\n" for line in self._log).encode()[-LOG_BYTES:]
        return message.decode(errors="replace")
