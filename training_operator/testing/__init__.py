"""Tests job kinds, controllers and webhooks on a real API server. Install the `testing` extra.

In `conftest.py`, load the fixtures `control_plane`, `client`, `namespace`, `kubelet`, `settings`,
`crds` and `operator`:

    pytest_plugins = ["training_operator.testing.fixtures"]

In a test module, run the whole life cycle on your kind:

    class TestDask(Conformance):
        plugin = Dask
        sample = Path(__file__).with_name("job.yaml")

To call a hook with no cluster, see `SampleJob`.
"""

import pytest

# Before the imports below, so that a failed assertion in these modules shows its values.
pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("conformance", "life_cycle", "plugin_trial", "trial"))
)

from training_operator.sandbox.container_control_plane import ContainerControlPlane  # noqa: E402
from training_operator.sandbox.control_plane import ControlPlane  # noqa: E402
from training_operator.testing.conformance import Conformance  # noqa: E402
from training_operator.testing.reports import report_metrics  # noqa: E402
from training_operator.testing.sample_job import SampleJob  # noqa: E402
from training_operator.testing.waiting import eventually  # noqa: E402
from training_operator.testing.webhooks import admit, serving_webhooks  # noqa: E402

__all__ = [
    "Conformance",
    "ContainerControlPlane",
    "ControlPlane",
    "SampleJob",
    "admit",
    "eventually",
    "report_metrics",
    "serving_webhooks",
]
