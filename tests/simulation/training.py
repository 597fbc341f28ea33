"""The user's program: one rank in each pod, which trains only together with all its peers."""

import re
from dataclasses import replace

from tests.simulation.world import Violation
from training_operator.agent.protocol import Failure, Stack

SAVE_SECONDS = 4
WATCHDOG_SECONDS = 600
# A script may set a time-out of its own for its collectives.
TIME_OUT_SECONDS = 50
CLEAN_UP_SECONDS = 8
WAITING = ("train.py:20 in step", "/site-packages/torch/distributed/c10d.py:9 in all_reduce")
STUCK = ("train.py:12 in load",)


class Training:
    """What really happens, which the operator can only infer."""

    def __init__(self, world, size, least, *, peers_raise, exits_with_0):
        self.world, self.size, self.least = world, size, least
        self.peers_raise = peers_raise
        """With gloo a rank raises when a peer has gone. With NCCL it waits for its watchdog."""
        self.exits_with_0 = exits_with_0
        """The script answers SIGTERM by saving, and exiting with 0."""
        self.ranks = []
        self.finished = set()
        """The attempts whose ranks have done all the work together."""
        self.may_finish = False
        self.last_rank_raises = None
        """Is called with the last rank when the work is done, and may make it fail instead."""

    def start(self, container, attempt, variables):
        """`variables` are those that the agent has rewritten."""
        index = int(variables.get("PET_NODE_RANK", container.pod.index))
        for other in self.ranks:
            if other.attempt != attempt and not other.is_fenced:
                text = f"attempt {attempt} starts while rank {other.index} runs {other.attempt}"
                raise Violation(1, text)
        self.ranks.append(rank := Rank(self, container, index, attempt))
        rank.size = int(variables.get("PET_NNODES", self.size))
        lead = re.search(r"(master-0|worker-(\d)|-0-(\d)\.)", variables.get("PET_MASTER_ADDR", ""))
        rank.lead = int(lead[2]) + 1 if lead and lead[2] else int((lead and lead[3]) or 0)
        for other in self.ranks:
            if other.attempt == attempt and (other.size, other.lead) != (rank.size, rank.lead):
                raise Violation(8, f"the ranks of attempt {attempt} disagree on its size or lead")
        if rank.size < self.least or (index == 0) != (rank.lead == container.pod.index):
            raise Violation(8, f"rank {index} of {rank.size} looks for pod {rank.lead}")
        self.world.after(container.load_seconds, self._rendezvous, rank)
        return rank

    def finish(self):
        """The work is done. Until this call it has no end, so that every fault can strike."""
        self.may_finish = True
        group = self.ranks[0].peers if self.ranks else ()
        if group and all(rank.doing == "training" for rank in group):
            self.finished.add(group[0].attempt)
            for rank in group:
                rank.doing, rank._stood_still_at = "finishing", self.world.clock
                self.world.after(self.world.delay(1), rank.finish)
            if self.last_rank_raises:
                self.last_rank_raises(max(group, key=lambda rank: rank.index))

    def _rendezvous(self, rank):
        if rank.doing not in ("loading", "meeting"):
            return
        rank.doing, rank.loaded = "meeting", True
        group = [each for each in self.ranks if each.doing == "meeting" and not each.is_fenced]
        if isolated := [each.isolated_for for each in group if each.isolated_for]:
            self.world.after(max(isolated) + 0.001, self._rendezvous, rank)
            return
        if len({each.index for each in group}) == rank.size:
            for each in group:
                each.doing, each.peers, each.progressed = "training", group, True
                each.position = f"step {self.world.clock}"
                each.container.wake()
            if self.may_finish:
                self.world.after(1, self.finish)


class Rank:
    """The machine's `Command`."""

    steps, profiles = None, (0, ())

    def __init__(self, training, container, index, attempt):
        self._training, self._world, self.container = training, training.world, container
        self.index, self.attempt, self.peers = index, attempt, ()
        self.doing, self.loaded, self._told_to_stop = "loading", False, False
        self.code, self.running, self.progressed, self.position = None, True, False, ""
        self.suspicion = None
        self._failure, self._failed_at, self._stood_still_at = None, 0, self._world.clock

    @property
    def training(self):
        return self.running

    @property
    def isolated_for(self):
        return max(self.container.pod.isolated_until - self._world.clock, 0)

    @property
    def is_fenced(self):
        """Its pod has been removed from under it, and it has no peer left to train with."""
        pod = self.container.pod
        alone = not any(each.running and each is not self for each in self.peers)
        return bool(pod.offline_until) and not self._world.exists(pod.obj) and alone

    @property
    def failure(self):
        age = self._world.clock - self._failed_at
        return self._failure and replace(self._failure, age_seconds=age)

    @property
    def progress_at(self):
        return self._world.clock if self.doing == "training" else self._stood_still_at

    def may_be_saving(self, suspects):
        return self.doing in ("saving", "stuck") and self.index not in suspects

    def stacks(self):
        return (Stack(self.index, STUCK if self.doing == "stuck" else WAITING),)

    def terminate(self):
        self._told_to_stop = True
        if self._training.exits_with_0 and self.doing in ("training", "blocked"):
            self._leave("saving on SIGTERM", peers_notice=False)
            self._world.after(self._world.delay(SAVE_SECONDS), self.exit, 0)
        else:
            self._world.after(0.01, self.exit, 0 if self._training.exits_with_0 else 143)

    def kill(self):
        self._told_to_stop = True
        self._world.after(0.01, self.exit, 137)

    def raises(self, certainty="Cause", *, lingers=False, **more):
        """With `lingers`, a thread that is no daemon keeps the process alive."""
        if not self.running or self.doing == "failed":
            return
        if not self._told_to_stop:
            self._failure = Failure(certainty, self.index, **more)
            self._failed_at = self._world.clock
        self._leave("failed", peers_notice=False)
        if not lingers:
            self._world.after(self._world.delay(2), self.exit, 1)
        self.container.wake()

    def leaves_before_it_raises(self):
        """It closes its connections, and cleans up. So its peers' errors come before its own."""
        self.suspicion = Failure("Cause", self.index)
        self._leave("left", peers_notice=True)
        self._world.after(CLEAN_UP_SECONDS, self.raises)

    def hangs(self):
        self._leave("stuck", peers_notice=False)
        for peer in self.peers:
            self._world.after(TIME_OUT_SECONDS + self._world.delay(1), peer._time_out)

    def is_cut_off(self, seconds, time_out):
        """All wait in a collective, which goes on if the link is back before anyone gives up."""
        if self.doing != "training" or self.size == 1:
            return
        self._leave("blocked", peers_notice=False)
        self._stood_still_at = self._world.clock
        self._world.after(seconds + 0.001, self._resume)
        for peer in self.peers if time_out and time_out < seconds else ():
            self._world.after(time_out + self._world.delay(1), peer._time_out)

    def _resume(self):
        if longest := max(rank.isolated_for for rank in self.peers):
            self._world.after(longest + 0.001, self._resume)
        elif all(rank.doing == "blocked" for rank in self.peers):
            for rank in self.peers:
                rank.doing = "training"
            if self._training.may_finish:
                self._world.after(1, self._training.finish)

    def _time_out(self):
        if self.doing == "blocked":
            self.raises("Echo", timed_out=True)

    def saves(self):
        """A checkpoint that this rank writes alone, while its peers wait."""
        self._leave("saving", peers_notice=False)
        self._world.after(SAVE_SECONDS, self._saved)

    def _saved(self):
        if self.doing == "saving":
            self.doing = "blocked"
            self._notice_lost_peer()

    def finish(self):
        if self.doing == "finishing":
            self.exit(0)

    def exit(self, code):
        if self.running:
            self._leave("gone", peers_notice=True)
            self.code, self.running = code, False
            self._training.ranks.remove(self)
            self.container.wake()

    def _leave(self, doing, *, peers_notice):
        for rank in self.peers:
            if rank.doing == "training":
                rank.doing, rank._stood_still_at = "blocked", self._world.clock
            if peers_notice and rank is not self:
                self._world.after(self._world.delay(1), rank._notice_lost_peer)
        self.doing = doing

    def _notice_lost_peer(self):
        if self.isolated_for:
            self._world.after(self.isolated_for + 0.001, self._notice_lost_peer)
            return
        gone = any(rank.doing in ("gone", "left") or not rank.running for rank in self.peers)
        if gone and self.doing == "blocked":
            seconds = 0 if self._training.peers_raise else WATCHDOG_SECONDS
            self._world.after(seconds, self.raises, "Echo")
