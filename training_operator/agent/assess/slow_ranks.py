"""Compares the ranks' profiles, and names those that their peers wait for in every step.

A rank is not slow if nobody waits for it, if its parameters differ from its peers', or if it waits
for a data loader that is no busier than theirs. Where steps vary by more than the slowdown, the
finding may wait for a later profile.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median_low

from training_operator.agent.assess.pods import AgentPod
from training_operator.agent.protocol import Place, Profile
from training_operator.model.steps import Slowdown

# A rank is slow if it makes a step longer by the first share in most parts of its profile, and by
# the second in all. It then stays so until most parts fall below the second.
MIN_SHARE, LASTING_SHARE = 0.11, 0.05
# Below this, the way in which threads happen to be scheduled would decide.
MIN_SECONDS = 0.002
# Profiles whose steps differ by more than this factor were not taken at the same time.
SAME_SPEED = 1.15
MAX_SLOW_RANKS = 8


def find_slowdowns(
    agents: Sequence[AgentPod], known: Collection[int]
) -> tuple[Slowdown, ...] | None:
    """`known` are the ranks that were slow so far. None if there is nothing to compare."""
    groups: dict[str, list[tuple[AgentPod, Profile]]] = defaultdict(list)
    for agent in agents:
        if agent.received and agent.is_live and agent.has_begun:
            for profile in agent.received.profiles.values():
                groups[profile.work].append((agent, profile))
    compared = [group for group in map(_taken_together, groups.values()) if len(group) > 1]
    if not compared:
        return None
    found = [each for group in compared for each in _slow_among(group, known)]
    return tuple(sorted(found, key=lambda each: (-each.percent, each.rank))[:MAX_SLOW_RANKS])


def _taken_together(group: list[tuple[AgentPod, Profile]]) -> list[tuple[AgentPod, Profile]]:
    speed = median_low(median_low(profile.seconds) for _, profile in group)
    return [
        (agent, profile)
        for agent, profile in group
        if speed / SAME_SPEED <= median_low(profile.seconds) <= speed * SAME_SPEED
    ]


def _slow_among(
    group: list[tuple[AgentPod, Profile]], known: Collection[int]
) -> Iterator[Slowdown]:
    typical = sorted((each for _, each in group), key=lambda each: sum(each.own))
    peer = typical[(len(typical) - 1) // 2]
    for agent, profile in group:
        shares = list(_shares(profile, peer))
        is_new = median_low(shares) >= MIN_SHARE and min(shares) >= LASTING_SHARE
        if not (is_new or (profile.rank in known and median_low(shares) >= LASTING_SHARE)):
            continue
        place = _worst_place(profile, peer)
        if place and _is_other_work(profile.rank, place, peer):
            continue
        yield Slowdown(
            profile.rank,
            agent.pod.metadata.name,
            agent.pod.spec.node_name,
            percent=round(100 * median_low(shares)),
            phase=place.phase if place else "",
            place=place.line if place else "",
        )


def _shares(profile: Profile, peer: Profile) -> Iterator[float]:
    """For each part, how much longer the rank makes a step. A peer must wait for that time."""
    for step, own, peer_step, peer_own in zip(
        profile.seconds, profile.own, peer.seconds, peer.own, strict=True
    ):
        excess = min(own - peer_own, (peer_step - peer_own) - (step - own))
        yield excess / max(step - excess, MIN_SECONDS) if excess >= MIN_SECONDS else 0


def _worst_place(profile: Profile, peer: Profile) -> Place | None:
    return max(profile.places, key=lambda each: each.seconds - _time_at(each, peer), default=None)


def _time_at(place: Place, profile: Profile) -> float:
    return sum(e.seconds for e in profile.places if (e.phase, e.line) == (place.phase, place.line))


def _is_other_work(rank: int, place: Place, peer: Profile) -> bool:
    """Outside of the step itself, a rank may compute what its peers do not, and rank 0 logs."""
    alone = not place.phase and _time_at(place, peer) < place.seconds / 10
    return alone and (rank == 0 or not place.asleep)
