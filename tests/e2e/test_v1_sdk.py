"""The kubeflow-training SDK, unmodified, reads the logs of pods that really ran."""

import pytest
from kubeflow.training import TrainingClient

from tests.integration.frameworks.sdk_models import KINDS, model


@pytest.mark.parametrize("kind", KINDS)
def test_the_sdk_waits_for_a_job_and_reads_its_main_log_and_events(jobs, cluster, kind):
    sdk = TrainingClient(str(cluster.kubeconfig), namespace=jobs.namespace, job_kind=kind)
    sdk.create_job(model(kind, cluster.busybox))
    sdk.wait_for_job_conditions("j", wait_timeout=300, polling_interval=1)

    (main,) = sdk.get_job_pod_names("j", is_master=True)
    logs, events = sdk.get_job_logs("j", verbose=True)
    assert list(logs) == [main]
    assert f"hello from {main}" in logs[main]
    assert events[f"{kind.lower()}/j"]
    followed, _ = sdk.get_job_logs("j", follow=True)
    assert followed == {main: f"hello from {main}"}

    sdk.delete_job("j")
    jobs.kubectl("wait", "--for=delete", f"pod/{main}", "--timeout=120s")
