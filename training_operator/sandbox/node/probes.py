"""A container's startup, liveness and readiness probes, run as a kubelet runs them.

A redirect passes, and is not followed.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp

from training_operator.agent.protocol import expand
from training_operator.kube.objects import Json
from training_operator.sandbox.node.launch import Launch
from training_operator.sandbox.node.volumes import relocate


class Prober:
    """Probes one run of a container. The API server has filled in each probe's defaults."""

    def __init__(self, container: Json, launch: Launch, ip: str) -> None:
        self._container, self._launch, self._ip = container, launch, ip
        self._began = asyncio.get_running_loop().time()

    async def verdicts(self, name: str) -> AsyncIterator[bool]:
        """Gives a result each time that enough equal ones have come in a row."""
        probe = self._container[name]
        first = self._began + probe.get("initialDelaySeconds", 0)
        await asyncio.sleep(first - asyncio.get_running_loop().time())
        last, streak = None, 0
        while True:
            passed = await self._passes(probe)
            last, streak = passed, streak + 1 if passed == last else 1
            if streak == probe["successThreshold" if passed else "failureThreshold"]:
                yield passed
            await asyncio.sleep(probe["periodSeconds"])

    async def _passes(self, probe: Json) -> bool:
        with contextlib.suppress(OSError, ValueError, aiohttp.ClientError):
            async with asyncio.timeout(probe["timeoutSeconds"]):
                if "exec" in probe:
                    return await self._exec(probe["exec"]["command"])
                if "httpGet" in probe:
                    return await self._get(probe["httpGet"])
                _, writer = await asyncio.open_connection(self._ip, self._port(probe["tcpSocket"]))
                writer.close()
                return True
        return False

    async def _exec(self, words: list[str]) -> bool:
        launch = self._launch
        command = [expand(relocate(word, launch.mounts), launch.env) for word in words]
        process = await launch.start(command, asyncio.subprocess.DEVNULL)
        assert process.stdin
        try:
            return await process.wait() == 0
        finally:
            process.stdin.close()
            await process.wait()

    async def _get(self, action: Json) -> bool:
        path = action["path"].removeprefix("/")
        url = f"{action['scheme'].lower()}://{self._ip}:{self._port(action)}/{path}"
        headers = [(each["name"], each["value"]) for each in action.get("httpHeaders", ())]
        # A kubelet checks no certificate either.
        async with (
            aiohttp.ClientSession() as session,
            session.get(url, headers=headers, ssl=False, allow_redirects=False) as response,
        ):
            return 200 <= response.status < 400

    def _port(self, action: Json) -> int:
        named = {
            port.get("name"): port["containerPort"] for port in self._container.get("ports", ())
        }
        return int(named.get(action["port"]) or action["port"])
