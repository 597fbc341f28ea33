"""Two real manager processes, each behind its own proxy, and all that is done to them."""

import asyncio
import contextlib
import os
import random
import signal
import sys

from tests.chaos.observer import NAMESPACE, Violation
from tests.support.proxy import (
    Duplicate,
    FaultProxy,
    LateRequest,
    LateResponse,
    LoseRequest,
    LoseResponse,
    Status,
)
from training_operator.kube.resources import LEASES
from training_operator.sandbox.ports import LOOPBACK, reserved_port

FAULT_RATE = 0.08
# A new leader needs some forty of these to start, and would otherwise mostly be backing off.
LIST_FAULT_RATE = 0.015
READ_FAULTS = {
    "429": Status(429),
    "429 with Retry-After": Status(429, retry_after=1),
    "500": Status(500),
    "lost request": LoseRequest(),
    "lost response": LoseResponse(),
    "late request": LateRequest(0.4),
    "late response": LateResponse(0.8),
    "duplicate": Duplicate(),
}
WRITE_FAULTS = READ_FAULTS | {"409": Status(409), "500 after the write": Status(500, applied=True)}
WATCH_FAULTS = ("cut", "expired", "silent", "late", "late, then expired")
# A kill comes with the next such request. True: the manager dies just before it can send it.
MOMENTS = (
    ({"subresource": "status"}, False),
    ({"subresource": "status"}, True),
    ({"verb": "delete"}, False),
    ({"verb": "delete"}, True),
    ({"verb": "create", "resource": "pods"}, False),
    (None, False),
)
USURPER = "usurper"
SECRET = "certificate"
# No stall of a busy machine costs the lease. `_pass_lease_on` spares the wait for its expiry.
FLAGS = (
    "--leader-elect",
    "--leader-election-id=chaos",
    f"--leader-election-namespace={NAMESPACE}",
    "--leader-elect-lease-duration=120s",
    "--leader-elect-renew-deadline=90s",
    "--leader-elect-retry-period=600ms",
    "--controller-threads=4",
    "--webhook-service-name=chaos",
    f"--webhook-secret-name={SECRET}",
    f"--webhook-server-host={LOOPBACK}",
    "--webhook-server-port=0",
    "--health-probe-bind-address=0",
    "--metrics-bind-address=0",
)
# A start is quicker without the system's certificates to load.
ENVIRONMENT = os.environ | {"SSL_CERT_FILE": os.devnull, "MY_POD_NAMESPACE": NAMESPACE}


class Process:
    """One life of a manager."""

    def __init__(self, proxy, process):
        self.proxy, self.identity, self.working = proxy, None, asyncio.Event()
        self.doomed, self.buried = False, asyncio.Event()
        self._process = process
        proxy.rules.append(self._note)

    def end(self, how=signal.SIGKILL):
        """True if the process was still there to be ended."""
        self.doomed = True
        with contextlib.suppress(ProcessLookupError):
            self._process.send_signal(how)
            return True
        return False

    def _note(self, request):
        if request.resource == "leases" and request.body:
            self.identity = request.json()["spec"]["holderIdentity"] or self.identity
        elif self.identity and request.body:
            self.working.set()


class Managers:
    def __init__(self, cluster, seed, kinds, figures):
        self.stormy = False
        """Whether requests meet faults."""
        self.processes = set()
        self._cluster, self._figures = cluster, figures
        self._rng = random.Random(f"{seed}/faults")
        self._flags = [*FLAGS, *(f"--enable-scheme={kind}" for kind in kinds)]
        self._lives = 0

    async def keep_one_running(self):
        """As a Deployment would."""
        while True:
            await self._cluster.serving.wait()
            self._lives += 1
            log = self._cluster.plane.directory / f"manager-{self._lives}.log"
            # With so many short lives, TLS handshakes would take half of the run's time.
            async with FaultProxy(self._cluster.plane, tls=False) as proxy:
                with self._report_server() as port:
                    process = await self._live(proxy, log, port)
                await proxy.writes_landed()
            if "Traceback" in (text := log.read_text()):
                raise Violation(f"the manager crashed, as {log} shows:\n{text[-3000:]}")
            if not process.doomed:
                self._figures["managers that gave up by themselves"] += 1
            await self._pass_lease_on(process.identity)
            process.buried.set()

    @contextlib.contextmanager
    def _report_server(self):
        with reserved_port() as port:
            self._cluster.report_servers.append(url := f"https://{LOOPBACK}:{port}")
            try:
                yield port
            finally:
                self._cluster.report_servers.remove(url)

    async def _live(self, proxy, log, port):
        command = [sys.executable, "-m", "training_operator", "manager", *self._flags]
        with log.open("w") as output:
            child = await asyncio.create_subprocess_exec(
                *command,
                f"--kubeconfig={proxy.kubeconfig}",
                f"--status-server-port={port}",
                stdout=output,
                stderr=output,
                env=ENVIRONMENT,
            )
        self.processes.add(process := Process(proxy, child))
        proxy.rules.append(self._request_fault)
        try:
            await child.wait()
        finally:
            self.processes.remove(process)
            if child.returncode is None:
                child.kill()
                await child.wait()
        return process

    async def _pass_lease_on(self, identity):
        """Does what time would do, now that the holder and all of its requests have ended."""
        cluster = self._cluster
        lease = await cluster.call("get", LEASES, NAMESPACE, "chaos")
        if identity and lease and lease["spec"].get("holderIdentity") in (identity, USURPER):
            lease["spec"] |= self._rng.choice([{"holderIdentity": ""}, {"leaseDurationSeconds": 1}])
            await cluster.call("replace", LEASES, lease)

    async def leader(self):
        observer = self._cluster.observer

        def found():
            living = (each for each in self.processes if not each.doomed)
            return next((each for each in living if each.identity == observer.leader), None)

        return await self._cluster.expect("a manager leads", found)

    async def _working_leader(self):
        leader = await self.leader()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(leader.working.wait(), 5)
        await asyncio.sleep(self._rng.uniform(0, 0.5))
        return leader

    async def kill(self):
        """Kills the leader, and now and then the standby with it."""
        while not await self._kill(leader := await self._working_leader()):
            pass
        self._figures["SIGKILLs of the leader"] += 1
        if self._rng.random() < 0.1:
            for standby in self.processes - {leader}:
                self._figures["SIGKILLs of the standby"] += standby.end()
        await leader.buried.wait()

    async def _kill(self, leader):
        match, before = self._rng.choice(MOMENTS)
        killed = asyncio.get_running_loop().create_future()

        def trap(request):
            if not killed.done() and request.matches(**match):
                killed.set_result(leader.end())
                return LoseRequest() if before else None
            return None

        if match:
            leader.proxy.rules.insert(0, trap)
            await asyncio.wait([killed], timeout=2)
        if not killed.done():
            killed.set_result(leader.end())
        return killed.result()

    async def hand_over(self):
        leader = await self._working_leader()
        self._figures["hand-overs on SIGTERM"] += leader.end(signal.SIGTERM)
        await self._buried(leader, "a manager exits on SIGTERM")

    async def depose(self):
        leader = await self._working_leader()
        leader.doomed = True
        patch = {"spec": {"holderIdentity": USURPER}}
        await self._cluster.call("patch", LEASES, NAMESPACE, "chaos", patch)
        self._figures["leases taken from a living leader"] += 1
        await self._buried(leader, "a leader that has lost its lease exits")

    async def _buried(self, process, promise):
        try:
            await asyncio.wait_for(process.buried.wait(), self._cluster.patience)
        except TimeoutError:
            raise Violation(f"not true in time: {promise}") from None

    def _request_fault(self, request):
        rate = LIST_FAULT_RATE if request.verb in ("list", "watch") else FAULT_RATE
        # Events are best effort, and a fault would only park the recorder for ten seconds.
        if not self.stormy or request.resource == "events" or self._rng.random() > rate:
            return None
        faults = READ_FAULTS if request.method == "GET" else WRITE_FAULTS
        name = self._rng.choice(list(faults))
        self._figures[f"fault: {name}"] += 1
        return faults[name]

    async def disturb_watches(self):
        """One watch at a time, so that one cache lags behind the others."""
        while True:
            await asyncio.sleep(self._rng.uniform(0.2, 1))
            proxy = (await self.leader()).proxy
            if watched := sorted(watch.request.resource for watch in proxy.watches):
                resource = self._rng.choice([*watched, *["pods"] * (len(watched) // 2)])
                await self._disturb(proxy, self._rng.choice(WATCH_FAULTS), resource=resource)

    async def _disturb(self, proxy, fault, **match):
        self._figures[f"fault: watch {fault}"] += bool(proxy.open_watches(**match))
        with proxy.hold_watches(**match):
            try:
                if fault == "silent":
                    proxy.silence_watches(**match)
                if fault not in ("cut", "expired"):
                    await asyncio.sleep(self._rng.uniform(0.3, 2))
            finally:
                # A silent watch is cut here, since the manager would give it 70 seconds.
                if fault in ("cut", "silent"):
                    proxy.cut_watches(**match)
                elif fault != "late":
                    proxy.expire_watches(**match)
