"""A queued TrainJob is warned of the settings that Kueue cannot see."""

import pytest

from tests.support.trainjobs import mpi_runtime, pod_patch, replicated, runtime, train_job, within
from tests.unit.trainjob.test_admission import job_hook

CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "h100"}]
GPUS = {"limits": {"nvidia.com/gpu": 4}}
SIZED = {"trainer": {"numNodes": 2, "resourcesPerNode": GPUS}}


def warnings(template, spec, queued=True):
    hook, job = job_hook(template), within("ns", train_job(**spec))
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "q"} if queued else {}
    assert hook.validate(job, None) == []
    return hook.warnings(job, None)


@pytest.mark.parametrize(
    ("template", "spec", "words"),
    [
        (runtime(), {"trainer": {"resourceClaimsPerNode": CLAIMS}}, "resourceClaimsPerNode"),
        (runtime(), {"runtimePatches": [pod_patch(resourceClaims=CLAIMS)]}, "resourceClaims in"),
        (
            runtime(),
            {"runtimePatches": [pod_patch(containers=[{"name": "node", "resources": GPUS}])]},
            "resources in a patch",
        ),
    ],
)
def test_only_a_queued_job_is_warned(template, spec, words):
    (warning,) = warnings(template, spec)
    assert words in warning
    assert warnings(template, spec, queued=False) == []


@pytest.mark.parametrize(
    "template",
    [
        runtime(policy={"torch": {}}),
        mpi_runtime(),
        runtime(replicated("node"), replicated("launcher", None), policy={"mpi": {}}),
    ],
)
def test_what_kueue_sizes_as_we_do_draws_no_warning(template):
    assert (
        warnings(template, SIZED | {"runtimePatches": [pod_patch(nodeSelector={"a": "b"})]}) == []
    )


def test_a_job_whose_devices_kueue_would_not_count_is_refused():
    template = mpi_runtime(runLauncherAsNode=False)
    with pytest.raises(AssertionError, match="Kueue reserves no quota"):
        warnings(template, SIZED)
    assert warnings(template, SIZED, queued=False) == []
