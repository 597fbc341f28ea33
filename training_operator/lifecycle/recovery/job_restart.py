"""What a restart of the whole job replaces: every replica, or only the pods that are lost."""

from collections.abc import Sequence

from msgspec.structs import replace

from training_operator.model.failures import Scope, Verdict
from training_operator.model.ledger import Ledger, short_uid
from training_operator.model.observation import Observation
from training_operator.model.state import JobState


def replace_all(observation: Observation, ledger: Ledger) -> Ledger:
    ledger = ledger.started_over(observation.replicas)
    if delegate := observation.delegate:
        # It makes a Job again at once, under the same name, so only UIDs tell the old ones.
        doomed = {short_uid(uid) for uid in delegate.replica_uids}
        return replace(ledger, counted_uids=ledger.counted_uids | doomed)
    return ledger


def keep_pods(observation: Observation, failures: Sequence[Verdict], ledger: Ledger) -> Ledger:
    """Begins a restart in place. `failures` are all that are known, the echoes included."""
    ledger = replace_failed(observation, failures, ledger)
    return replace(ledger, in_place=ledger.in_place + 1, released=False, newest_pod=None)


def from_earlier_attempt(state: JobState, verdict: Verdict) -> bool:
    """At the barrier, whether a failure is one that the restart answers already.

    No pod has run the new attempt. A pod that was made for it can still fail to start, and that
    is a failure of its own, unless it only gave up waiting.
    """
    observed, cause = verdict.observed, state.last_failure
    if observed is None or verdict.scope is Scope.NOTHING:
        return False
    made_since = bool(cause and observed.created and observed.created > cause.time)
    return not made_since or observed.certainty == "Echo"


def replace_failed(observation: Observation, failures: Sequence[Verdict], ledger: Ledger) -> Ledger:
    """Marks for deletion the pods that have ended. One that only reported a failure stays."""
    lost, uids = set(), set()
    for each in failures:
        if each.replica is None or each.observed is None or each.observed.reported_at:
            continue
        observed = observation.replicas.get(each.replica)
        if each.uid:
            uids.add(short_uid(each.uid))
        elif observed and each.observed.pod and each.observed in observed.failed_pods:
            uids.add(short_uid(each.observed.pod.metadata.uid))
        else:
            lost.add(each.replica)
    return replace(ledger.replacing(lost), counted_uids=ledger.counted_uids | uids)
