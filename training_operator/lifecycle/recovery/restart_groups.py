"""Restart groups: some roles restart together, as a whole job would, while the others run on."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from training_operator.model.job import JobModel, Replica
from training_operator.model.ledger import Ledger


def roles_in(model: JobModel, restart_groups: Collection[str]) -> set[str]:
    return {role for role, group in model.groups.items() if group.restart_group in restart_groups}


def restart_groups(
    model: JobModel, names: Collection[str], present: Iterable[Replica], ledger: Ledger
) -> Ledger:
    """Marks these restart groups' replicas for deletion. Even those that succeeded run again."""
    roles = roles_in(model, names)

    def others(replicas: Iterable[Replica]) -> frozenset[Replica]:
        return frozenset(each for each in replicas if each.role not in roles)

    counts = {name: ledger.group_restarts.get(name, 0) + 1 for name in names}
    return replace(
        ledger,
        pending_deletion=ledger.pending_deletion | {each for each in present if each.role in roles},
        succeeded=others(ledger.succeeded),
        seen=others(ledger.seen),
        resized=others(ledger.resized),
        container_restarts={
            each: count
            for each, count in ledger.container_restarts.items()
            if each.role not in roles
        },
        group_restarts={**ledger.group_restarts, **counts},
    )


def held_roles(model: JobModel, ledger: Ledger) -> set[str]:
    """The roles of restart groups that still have an old pod. A new pod could connect to it."""
    leaving = {each.role for each in ledger.pending_deletion} & model.groups.keys()
    return roles_in(model, {model.groups[role].restart_group for role in leaving} - {""})
