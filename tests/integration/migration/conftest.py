import pytest

from tests.integration.migration.stored import Jobs


@pytest.fixture
def jobs(crds, client, namespace):
    return Jobs(client, namespace)
