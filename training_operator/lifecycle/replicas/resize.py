"""Notices that a running job was scaled, since most frameworks fix their size at the start."""

from collections.abc import Sequence

from msgspec.structs import replace

from training_operator.lifecycle.recovery.restart_groups import roles_in
from training_operator.model.failures import Scope, Verdict
from training_operator.model.job import JobModel
from training_operator.model.ledger import Ledger
from training_operator.model.observation import Observation


def follow_resize(
    model: JobModel, observation: Observation, ledger: Ledger
) -> tuple[Ledger, Sequence[Verdict]]:
    """Tracks the pods that were made for another size.

    Under restartScope Job all restart, and so does a restart group that is itself resized.
    """
    if not model.resizable or model.blocked_reason:
        return ledger, ()
    sizes = {role: group.count for role, group in model.groups.items()}
    if sizes == ledger.sizes and not ledger.resized:
        return ledger, ()
    followed = replace(ledger, sizes=sizes, resized=frozenset())
    live = observation.replicas.keys() - ledger.pending_deletion - ledger.succeeded
    old_pods = live & ledger.resized if ledger.resized else live
    if not (ledger.sizes and old_pods) or sizes == ledger.sizes:
        return followed, ()
    message = "its replica counts have changed"
    restart = Verdict(action="RetryForFree", scope=Scope.JOB, message=message)
    if model.restarts_whole_job:
        return followed, [restart]
    changed = [role for role, count in sizes.items() if count != ledger.sizes.get(role, 0)]
    groups = {model.groups[role].restart_group for role in changed} - {""}
    restarted = roles_in(model, groups)
    running = {model.groups[each.role].restart_group for each in live if each.role in restarted}
    restarts = [replace(restart, scope=Scope.GROUP, restart_group=each) for each in sorted(running)]
    if model.rules.follows_resize(ledger.sizes, sizes.keys() - restarted):
        return followed, restarts
    # The groups' new counts are noted now, or each later sync would restart them again.
    noted = {**ledger.sizes, **{role: sizes[role] for role in restarted}}
    kept = frozenset(each for each in old_pods if each.role not in restarted)
    return replace(ledger, sizes=noted, resized=kept), restarts
