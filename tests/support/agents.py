"""An agent with no process under it, which speaks the real one's protocol to the report server."""

import asyncio
import json
import random
import time

import aiohttp

from training_operator.agent.protocol import VERSION
from training_operator.agent.reporting import agent_route, audience
from training_operator.kube.objects import Key
from training_operator.kube.resources import SERVICE_ACCOUNTS


def token_request(resource, job, pod):
    """The path and the body with which a kubelet gets the token of a job's pod."""
    meta = pod["metadata"]
    bound = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]}
    spec = {"audiences": [audience(resource, Key(meta["namespace"], job))], "boundObjectRef": bound}
    return SERVICE_ACCOUNTS.path(meta["namespace"], "default", "token"), {"spec": spec}


class SimulatedAgent:
    """Unlike the real one it never gives up on the server. `servers` lists their URLs."""

    def __init__(self, resource, job, token, servers, on_start=lambda agent: None):
        self.state, self.attempt, self.failure = "Waiting", 0, None
        self.more = lambda agent: {}
        """Gives more fields for each report."""
        self.outages = []
        """For each time that it was refused, the seconds until its next answer."""
        self._path, self._servers = agent_route(resource, job), servers
        self._headers, self._on_start = {"Authorization": f"Bearer {token}"}, on_start
        self._news, self._sequence, self._answered = asyncio.Event(), 0, 0

    @classmethod
    async def of_pod(cls, client, resource, job, pod, servers, **options):
        path, body = token_request(resource, job, pod)
        token = json.loads(await client.request("POST", path, body=body))["status"]["token"]
        return cls(resource, Key(pod["metadata"]["namespace"], job), token, servers, **options)

    def fail(self, rank, certainty="Cause", **more):
        self.failure = {"certainty": certainty, "rank": rank, "message": f"rank {rank} raised"}
        self.failure |= more
        self._news.set()

    async def run(self):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=False)) as session:
            server = refused_at = None
            while True:
                self._news.clear()
                server = server or random.choice(self._servers() or [None])
                asking = asyncio.ensure_future(self._ask(session, server))
                news = asyncio.ensure_future(self._news.wait())
                try:
                    await asyncio.wait([asking, news], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    asking.cancel()
                    news.cancel()
                    await asyncio.wait([asking, news])
                if asking.cancelled():
                    continue
                if directive := asking.result():
                    self.outages += [time.monotonic() - refused_at] if refused_at else []
                    refused_at = None
                    self._follow(directive)
                else:
                    server, refused_at = None, refused_at or time.monotonic()
                    await asyncio.sleep(random.uniform(0.05, 0.3))

    async def _ask(self, session, server):
        report = {"attempt": self.attempt, "state": self.state, "failure": self.failure}
        self._sequence += 1
        report |= {"version": VERSION, "sequence": self._sequence, "answered": self._answered}
        report |= {"progressed": True, "advanced": True} | self.more(self)
        if server is None:
            return None
        url = server + self._path
        try:
            async with session.post(url, json=report, headers=self._headers) as answer:
                return await answer.json() if answer.ok else None
        except aiohttp.ClientError:
            return None

    def _follow(self, directive):
        self._answered, action, attempt = self._sequence, directive["action"], directive["attempt"]
        if action == "Stop" and self.state == "Running" and self.attempt < attempt:
            self.state = "Stopped"
        elif action == "Run" and (self.state == "Waiting" or self.attempt < attempt):
            self.state, self.attempt, self.failure = "Running", attempt, None
            self._on_start(self)
