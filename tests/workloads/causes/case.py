"""A fault with its right answer, and the judge of what was said about it."""

import re
from dataclasses import dataclass, field

from tests.support.local_job import node_of
from tests.workloads.causes.launchers import Launcher, Order

CULPRIT, PEER, NOBODY = "the culprit", "its peer", "nobody"


@dataclass(frozen=True)
class Answer:
    """What a job's status, or torchrun's summary, says."""

    verdict: str
    rank: int | None = None
    message: str = ""
    pod: str = ""
    node: str = ""
    reason: str = ""
    category: str = ""


@dataclass(frozen=True)
class Score:
    rank: bool
    """The job ended as it should, and the right rank is named, or nobody where that is right."""
    line: bool
    category: bool
    """The category is right, and so is the reason where the case has one."""
    wrong_blame: bool
    """A healthy job has failed, or a healthy rank, pod or node is named."""

    @property
    def perfect(self) -> bool:
        return self.rank and self.line and self.category and not self.wrong_blame


@dataclass(frozen=True)
class Case:
    launcher: Launcher
    name: str
    fault: str = ""
    """The function in `programs/` that the culprit calls in its third step."""
    line: str = ""
    """A regular expression for the message's first line. `{rank}` stands for the culprit."""
    categories: tuple[str, ...] = ("Program",)
    """Several are right where the fault's signs do not tell them apart."""
    reason: str = ""
    names: tuple[str, ...] = (CULPRIT,)
    """Whom it is right to name."""
    verdict: str = "Failed"
    anywhere: bool = False
    """The line may be anywhere in the message, as it is no error that a rank has printed."""
    agent: dict = field(default_factory=dict)
    only: tuple[Order, ...] = ()
    """The orders in which the fault can happen, if those are not the launcher's."""
    memory_limit: int = 0
    retries: int = 0

    # The programs read these.
    peer_fault: str = ""
    habit: str = "plain"
    at_end: bool = False
    """The fault strikes after the last step."""
    ddp: bool = False
    device: str = "cpu"
    link: str = ""
    """With `sockets` or `nvlink`, the ranks imitate NCCL over that."""
    timeout: int = 0
    """Of a collective operation, in seconds."""
    dump_seconds: int = 4
    """How long NCCL's watchdog sleeps before it aborts."""

    def __str__(self) -> str:
        return f"{self.launcher.name}-{self.name}"

    @property
    def orders(self) -> tuple[Order, ...]:
        return self.only or self.launcher.orders

    @property
    def is_fault(self) -> bool:
        return bool(self.line) or self.verdict == "Failed"

    def settings(self, order: Order) -> dict:
        own = {name: value for name, value in vars(self).items() if isinstance(value, str | int)}
        return own | vars(order)

    def judge(self, order: Order, said: Answer) -> Score:
        ranks = {CULPRIT: order.culprit, PEER: 1 - order.culprit, NOBODY: None}
        right = {ranks[each] for each in self.names}
        pods = {self.launcher.pod_of(rank, order.pods) for rank in right - {None}}
        wrong_blame = (
            said.rank not in {*right, None}
            # An MPIJob's launcher has the log of all ranks, so it may be named. Its node may not.
            or said.pod not in {*pods, "job-launcher", ""}
            or said.node not in {*map(node_of, pods), ""}
            or (said.verdict == "Failed" and not self.is_fault)
        )
        text = said.message if self.anywhere else said.message.partition("\n")[0]
        is_right_kind = said.category in self.categories and self.reason in ("", said.reason)
        return Score(
            rank=said.verdict == self.verdict and said.rank in right,
            line=bool(re.search(self.line.replace("{rank}", str(order.culprit)), text)),
            category=self.verdict != "Failed" or is_right_kind,
            wrong_blame=wrong_blame,
        )

    def right_answer(self, order: Order) -> str:
        names = " or ".join(self.names).replace(CULPRIT, f"rank {order.culprit}")
        place = "the message" if self.anywhere else "the first line"
        kinds = f", {' or '.join(self.categories)} {self.reason}".rstrip() * (
            self.verdict == "Failed"
        )
        return f"{self.verdict}, names {names}{kinds}, /{self.line}/ in {place}"
