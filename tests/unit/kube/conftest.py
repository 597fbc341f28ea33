import pytest

from tests.support.local_server import local_server


@pytest.fixture
async def server(tmp_path):
    async with local_server(tmp_path) as running:
        yield running
