"""The floor: a bare aiohttp client that creates a job's pods and Services, and does nothing else.

It reads `NAME REPLICAS` lines. It imports nothing of the operator's, whose memory it would carry.
"""

import asyncio
import base64
import json
import os
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path

import aiohttp

IN_FLIGHT = 32


def open_session() -> aiohttp.ClientSession:
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    tls = ssl.create_default_context(cadata=authority)
    return aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=tls, limit=IN_FLIGHT),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        timeout=aiohttp.ClientTimeout(total=None),  # kopf starts every handler at once.
    )


class Creator:
    def __init__(self) -> None:
        self.session = open_session()
        self._patterns = [
            (f"/api/v1/namespaces/default/{each['kind'].lower()}s", json.dumps(each))
            for each in json.loads(Path(os.environ["PATTERNS"]).read_text())
        ]

    def objects(self, name: str, replicas: int, uid: str) -> Iterator[tuple[str, str]]:
        named = [
            (path, text.replace("name-of-job", name).replace("uid-of-job", uid))
            for path, text in self._patterns
        ]
        yield from named[:2]
        for index in range(replicas - 1):
            for path, text in named[2:]:
                numbered = text.replace("worker-0", f"worker-{index}")
                yield path, numbered.replace('index": "0"', f'index": "{index}"')

    async def post(self, path: str, body: str) -> None:
        async with self.session.post(path, data=body) as response:
            await response.read()
            if response.status != 409:
                response.raise_for_status()


async def main() -> None:
    creator = Creator()
    print("ready", flush=True)
    lines = await asyncio.to_thread(sys.stdin.readlines)
    jobs = (line.split() for line in lines)
    objects = (each for name, count in jobs for each in creator.objects(name, int(count), name))

    async def work() -> None:
        for path, body in objects:
            await creator.post(path, body)

    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
    await asyncio.Event().wait()  # Until its figures have been read.


if __name__ == "__main__":
    asyncio.run(main())
