"""A real Prometheus that scrapes one target on loopback."""

import asyncio
import json
import math
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import yaml

from tests.integration.deploy import tools
from tests.integration.deploy.installation import HOME
from tests.support.manager import fetch
from training_operator.sandbox.ports import LOOPBACK, reserved_port


class Prometheus:
    def __init__(self, port):
        self._port = port

    async def get(self, endpoint, **parameters):
        status, text = await fetch(self._port, f"/api/v1/{endpoint}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    async def query(self, expression):
        """The values that the expression has now."""
        found = (await self.get("query", query=expression))["result"]
        values = [float(each["value"][1]) for each in found]
        return [value for value in values if not math.isnan(value)]


@asynccontextmanager
async def prometheus(directory, target_port, scrape, **configuration):
    """`scrape` adds to the scrape configuration, and must name its job."""
    target = {"targets": [f"{LOOPBACK}:{target_port}"], "labels": {"namespace": HOME}}
    scrape = {"scrape_interval": "1s", "static_configs": [target]} | scrape
    configuration["scrape_configs"] = [scrape]
    (directory / "prometheus.yml").write_text(yaml.safe_dump(configuration))
    with reserved_port() as port:
        process = await asyncio.create_subprocess_exec(
            tools.prometheus(),
            f"--web.listen-address={LOOPBACK}:{port}",
            # Prometheus refuses a sample that is older than half a block.
            "--storage.tsdb.min-block-duration=10d",
            "--storage.tsdb.max-block-duration=10d",
            cwd=directory,
            env={},
        )
        try:
            yield Prometheus(port)
        finally:
            process.kill()
            await process.wait()
