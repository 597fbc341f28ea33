"""The agent's decisions, in virtual time."""

from types import SimpleNamespace

import pytest

from training_operator.agent.program.conversation import IMMEDIATE_RETRIES
from training_operator.agent.program.machine import Machine, Memory, Settings
from training_operator.agent.protocol import Directive, Failure

GRACE = 30


class Pod:
    def __init__(self, directive=None, memory=None, **settings):
        self.now, self.command, self.report = 0.0, None, None
        self.machine = Machine(0, Settings(grace_seconds=GRACE, **settings), memory)
        self.step()
        if directive:
            self.tell(directive)

    def step(self, after=0, **changes):
        self.now += after
        if changes:
            vars(self.command).update(changes)
        actions = self.machine.step(self.now, self.command)
        self.report = actions.report or self.report
        if actions.start is not None:
            self.command = SimpleNamespace(code=None, running=True, training=True, failure=None)
            vars(self.command).update(progressed=True, progress_at=0, position="", saving=True)
            vars(self.command).update(steps=None, profiles=(0, ()))
            self.command.may_be_saving = lambda suspects: self.command.saving
            self.step()
        return actions

    def tell(self, directive):
        self.machine.conversation.receive(self.now, self.report.sequence, directive)
        return self.step()

    def end(self, code, **changes):
        return self.step(code=code, running=False, training=False, **changes)


RUN, STOP = Directive("Run"), Directive("Stop", 1)


def test_a_rank_that_may_be_saving_is_left_alone_until_it_is_done():
    pod = Pod(RUN)
    for actions in (pod.tell(STOP), pod.step(GRACE - 1)):
        assert not (actions.terminate or actions.kill)
    assert pod.report.in_grace_period
    assert pod.step(saving=False).kill


def test_the_grace_period_ends_any_save():
    pod = Pod(RUN)
    pod.tell(STOP)
    assert pod.step(GRACE).kill


def test_a_save_is_left_alone_even_if_the_job_fails_meanwhile():
    pod = Pod(RUN)
    pod.tell(STOP)
    pod.step(1)
    actions = pod.tell(Directive("End"))
    assert not (actions.terminate or actions.kill)


def test_a_sigterm_waits_a_moment_so_that_all_ranks_get_it_together():
    told, alone = Pod(RUN), Pod(RUN)
    for pod in (told, alone):
        pod.machine.sigterm(pod.now)
        assert not pod.step().terminate
        assert pod.report.terminating
    assert told.tell(Directive("Stop", 1, sigterm=True)).terminate
    assert alone.step(0.5).terminate


@pytest.mark.parametrize(("change", "seconds"), [({"saving": False}, 4), ({}, GRACE / 2)])
def test_a_sigterm_that_clears_up_after_a_crash_waits_for_a_save(change, seconds):
    pod = Pod(RUN)
    pod.tell(Directive("End", after_crash=True))
    pod.machine.sigterm(pod.now)
    assert not pod.step(seconds - 1).terminate
    assert pod.step(1, **change).terminate


def test_ranks_keep_their_grace_period_when_their_shell_dies_of_sigterm():
    pod = Pod(Directive("Exit"))
    pod.machine.sigterm(pod.now)
    assert pod.step().terminate
    actions = pod.step(GRACE - 1, code=143)
    assert (actions.kill, actions.exit_code) == (False, None)
    assert pod.step(training=False).exit_code == 143


def test_a_rank_that_has_raised_and_does_not_end_fails_its_pod():
    pod = Pod(Directive("Exit"))
    assert pod.step(failure=Failure("Cause", 1)).wake_at == GRACE
    assert pod.step(GRACE).kill
    assert pod.end(137).last_words == Failure("Cause", 1, attempt=0)


def test_a_ranks_exception_is_a_failure_though_a_pipe_exits_with_0():
    assert Pod(Directive("Exit")).end(0, failure=Failure("Cause", 1)).exit_code == 1


def test_a_command_that_finishes_after_a_stop_waits_for_the_next_attempt():
    pod = Pod(RUN)
    pod.tell(STOP)
    assert pod.end(0).exit_code is None
    assert pod.tell(Directive("Run", 1)).start == 1


@pytest.mark.parametrize(
    "how", [{"waits_for_operator": True}, {"memory": Memory(0, waits_for_operator=True)}]
)
def test_a_pod_whose_peers_may_be_in_another_attempt_never_starts_by_itself(how):
    pod = Pod(**how)
    assert pod.step(59).start is None
    assert pod.step(1).last_words.gave_up


def test_a_command_is_restarted_only_after_a_stop():
    pod = Pod(RUN)
    pod.end(1, failure=Failure())
    assert pod.tell(Directive("Run", 1)).start is None


def test_news_is_not_held_up_by_a_standbys_earlier_refusals():
    pod = Pod(RUN)
    for news in ({"progressed": False}, {"progressed": True}, {"failure": Failure("Cause")}):
        assert pod.step(**news).report
        for _ in range(IMMEDIATE_RETRIES):
            pod.machine.conversation.fail(pod.now, pod.report.sequence, "503", 1)
            assert pod.step().report


def test_any_other_pod_starts_without_the_operator():
    assert Pod(attempt=4).step(2).start == 4


@pytest.mark.parametrize(("action", "exit_code"), [("Wait", None), ("Stop", None), ("End", 143)])
def test_only_run_and_exit_start_the_command(action, exit_code):
    actions = Pod().tell(Directive(action))
    assert (actions.start, actions.exit_code) == (None, exit_code)


@pytest.mark.parametrize(("position", "advanced"), [("", False), ("80", False), ("160", True)])
def test_an_attempt_has_advanced_if_it_ends_on_another_step(position, advanced):
    pod = Pod(RUN)
    pod.end(1, position="80", failure=Failure())
    pod.tell(STOP)
    pod.tell(Directive("Run", 1))
    pod.end(1, position=position, failure=Failure())
    assert (pod.report.attempt, pod.report.advanced) == (1, advanced)
