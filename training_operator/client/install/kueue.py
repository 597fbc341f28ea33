"""Would the TrainJob CRD make Kueue exit? `trainjob/kueue.py` says why it can."""

import re
from collections.abc import AsyncIterator

from training_operator.backends.jobset_spec import JOBSETS
from training_operator.client.install.findings import Finding, Target
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.trainjob.api.common import TRAIN_JOBS
from training_operator.trainjob.kueue import WORKLOADS

_CONFIGURATION = "kueue-manager-config"
_INTEGRATION = "trainer.kubeflow.org/trainjob"
_OUTSIDE_COMMENTS = re.compile(f"^[^#\n]*{re.escape(_INTEGRATION)}", re.MULTILINE)


async def check_kueue(target: Target) -> AsyncIterator[Finding]:
    client = target.client
    runs_train_jobs = any(kind.resource == TRAIN_JOBS for kind in target.kinds)
    if not runs_train_jobs or not await client.serves(WORKLOADS) or await client.serves(JOBSETS):
        return
    found = await client.list(CONFIG_MAPS, field_selector=f"metadata.name={_CONFIGURATION}")
    texts = [text for each in found for text in (each.get("data") or {}).values()]
    if texts and not any(map(_OUTSIDE_COMMENTS.search, texts)):
        return
    yield Finding(
        "error",
        "the cluster has Kueue and no JobSet. With the TrainJob CRD, Kueue then exits two minutes "
        "after each start, and its webhooks block new pods while it is down",
        f"Install JobSet with its controller, or take {_INTEGRATION} out of the integrations "
        f"in Kueue's ConfigMap {_CONFIGURATION} and restart Kueue.",
    )
