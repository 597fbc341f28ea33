"""What a restart of the whole job replaces: every replica, or only the pods that are lost."""

from collections.abc import Sequence

from msgspec.structs import replace

from training_operator.model.failures import Verdict
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation


def replace_all(observation: Observation, ledger: Ledger) -> Ledger:
    ledger = ledger.started_over(observation.replicas)
    if delegate := observation.delegate:
        # It makes a Job again at once, under the same name, so only UIDs tell the old ones.
        return ledger.replacing(uids=delegate.replica_uids)
    return ledger


def keep_pods(observation: Observation, failures: Sequence[Verdict], ledger: Ledger) -> Ledger:
    """Begins a restart in place. `failures` are all that are known, the echoes included."""
    ledger = replace_failed(observation, failures, ledger)
    return replace(ledger, in_place=ledger.in_place + 1, released=False, newest_pod=None)


def replace_failed(observation: Observation, failures: Sequence[Verdict], ledger: Ledger) -> Ledger:
    """Marks for deletion the pods that have ended, and those with a bad device."""
    lost, uids = set(), set()
    for each in failures:
        if each.replica is None or (failed := each.observed) is None:
            continue
        if failed.reported_at and not failed.needs_new_pod:
            continue  # Only its rank has failed.
        observed = observation.replicas.get(each.replica)
        if each.uid:
            uids.add(each.uid)
        elif observed and failed.pod and failed.pod.is_of_job and failed in observed.failed_pods:
            uids.add(failed.pod.metadata.uid)
        else:
            lost.add(each.replica)
    return ledger.replacing(lost, uids)
