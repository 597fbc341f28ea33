"""What a restart of the whole job replaces: every replica, or only the pods that are lost."""

from collections.abc import Sequence

from msgspec.structs import replace

from training_operator.model.failures import Verdict
from training_operator.model.ledger import Ledger, short_uid
from training_operator.model.observation import Observation


def replace_all(observation: Observation, ledger: Ledger) -> Ledger:
    ledger = ledger.started_over(observation.replicas)
    if delegate := observation.delegate:
        # It makes a Job again at once, under the same name, so only UIDs tell the old ones.
        doomed = {short_uid(uid) for uid in delegate.replica_uids}
        return replace(ledger, counted_uids=ledger.counted_uids | doomed)
    return ledger


def keep_pods(
    observation: Observation, failures: Sequence[Verdict], stalled: int, ledger: Ledger
) -> Ledger:
    """For a restart in place. `failures` are all that are known, the echoes included."""
    lost, pods = set(), set()
    for each in failures:
        if each.replica is None or each.observed is None or each.observed.reported_at:
            continue
        observed = observation.replicas.get(each.replica)
        if observed and each.observed.pod and each.observed in observed.failed_pods:
            pods.add(short_uid(each.observed.pod.metadata.uid))
        else:
            lost.add(each.replica)
    return replace(
        ledger,
        pending_deletion=ledger.pending_deletion | lost,
        seen=ledger.seen - lost,
        counted_uids=ledger.counted_uids | pods,
        in_place=ledger.in_place + 1,
        stalled=stalled,
    )
