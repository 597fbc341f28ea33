"""A client of the real API server for tests in virtual time."""

import asyncio
import threading

from training_operator.kube.client import Client
from training_operator.kube.errors import Unreachable
from training_operator.runtime.clock import now


class InstantClient(Client):
    """Its requests block the test's event loop, and so take no virtual time. It cannot watch."""

    def __init__(self, config):
        super().__init__(config)
        self.fault = None
        """`refuse`, `hang` until the request's timeout, `lose` the response, or None."""
        self.sent = []
        """The virtual time and the method of each request."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._finish(self.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def request(self, method, path, *, timeout=None, **options):
        self.sent.append((now(), method))
        if self.fault == "hang":
            await asyncio.sleep(timeout)
        elif self.fault != "refuse":
            answer = self._finish(super().request(method, path, **options))
            if self.fault is None:
                return answer
        raise Unreachable("no answer")

    def _finish(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
