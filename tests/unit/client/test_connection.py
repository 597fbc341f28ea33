import asyncio

import pytest

from training_operator.client.connection import PROBE_SECONDS, REFUSED_SECONDS, Heartbeat
from training_operator.kube.errors import Forbidden, Unauthorized, Unreachable


class Probed(Heartbeat):
    error = None
    probes = reconnects = 0

    async def _probe(self):
        self.probes += 1
        return self.error

    async def reconnect(self):
        self.reconnects += 1


@pytest.mark.looptime
async def test_an_outage_lasts_until_the_server_has_read_its_roles_and_a_bad_login_is_none():
    heartbeat = Probed(None)
    running = asyncio.create_task(heartbeat.run(heartbeat.reconnect))
    for error, is_down, reconnects in (
        (None, False, 0),
        (Unreachable("away"), True, 0),
        (Forbidden(403), True, 0),
        (None, False, 1),
        (Unauthorized(401), False, 1),
    ):
        heartbeat.error = error
        await asyncio.sleep(1.5 * PROBE_SECONDS)
        assert (heartbeat.problem is not None, heartbeat.reconnects) == (is_down, reconnects)
    probes = heartbeat.probes
    await asyncio.sleep(REFUSED_SECONDS)
    assert heartbeat.probes == probes + 1
    running.cancel()
