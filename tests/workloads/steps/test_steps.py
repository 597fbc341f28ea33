"""Real frameworks' steps are seen with no setting, and so are their hangs and slow ranks."""

import re

import pytest

from tests.e2e.environments import OLDEST_PYTORCH, PYTORCH
from tests.workloads import catalog
from tests.workloads.steps import trial
from tests.workloads.steps.trial import STYLES, Fault, check_steps, light

pytestmark = pytest.mark.timeout(1800)


@pytest.mark.parametrize("style", STYLES)
async def test_a_slow_rank_and_a_hang_are_named(style, tmp_path):
    await check_steps(style, tmp_path, PYTORCH)


async def test_the_oldest_release_shows_the_same(tmp_path):
    await check_steps("ddp", tmp_path, OLDEST_PYTORCH)


@pytest.mark.parametrize(
    "project",
    [catalog.TRAINER, catalog.LIGHTNING, catalog.HYDRA_DDP, catalog.JAX],
    ids=lambda project: project.name,
)
async def test_an_unmodified_projects_steps_and_hang_are_seen(project, tmp_path):
    agent = {"progressPattern": r"^step \d+"} if project is catalog.JAX else {}
    run, _ = await trial.run_stuck_project(project, tmp_path, agent)

    assert (run.verdict, run.status["steps"]["step"]) == ("Succeeded", catalog.STEPS)
    assert re.match(r"no step after step \d+; rank 1 at \S+ in ask", run.hangs[-1][1])


@pytest.mark.parametrize("style", ["ddp", "sgd"])
async def test_a_deadlock_beside_a_thread_that_logs_restarts_and_its_steps_are_redone(
    style, tmp_path
):
    script = light(50, Fault("sleep", 38, 600), style=style, save_every=20, logs_in_thread=True)
    run = await trial.run(script, tmp_path, {"hangTimeoutSeconds": 10, "firstProgressSeconds": 600})

    before, after = run.status["attempts"][-2:]
    assert (before["cause"], before["failure"]["rank"]) == ("Hang", 1)
    assert (before["lastStep"], after["firstStep"], after["lastStep"]) == (37, 21, 50)
    assert run.status["timeSpent"]["redone"] > 0
    assert "NotResuming" not in run.events


@pytest.mark.ci
async def test_a_script_that_starts_over_is_told_so(tmp_path):
    run = await trial.run(light(40, Fault("crash", 30), resumes=False), tmp_path, {})

    steps = [(each["firstStep"], each["lastStep"]) for each in run.status["attempts"]]
    assert (steps, run.events.count("NotResuming")) == ([(1, 29), (1, 40)], 1)


@pytest.mark.parametrize("pause", ["evaluate", "save", "compile_anew"])
async def test_a_pause_is_no_hang(pause, tmp_path):
    script = light(30, Fault(pause, 20, 9, "loop", rank=0), logs_in_thread=True)
    run = await trial.run(script, tmp_path, {"hangTimeoutSeconds": 4, "firstProgressSeconds": 600})

    assert (run.verdict, len(run.status["attempts"]), run.hangs) == ("Succeeded", 1, [])


@pytest.mark.parametrize("work", ["sleep", "evaluate"])
async def test_a_first_rank_that_also_logs_or_evaluates_is_not_slow(work, tmp_path):
    run = await trial.run(light(90, Fault(work, 1, 0.05, "loop", rank=0, steps=90)), tmp_path, {})

    assert (run.status["steps"]["step"], run.slowdowns) == (90, [])


async def test_of_two_equal_loaders_neither_is_slow_once_one_has_got_ahead(tmp_path):
    script = light(70, Fault("sleep", 3, 1, "loop"), seconds=0, loader_seconds=(0.1, 0.1))
    run = await trial.run(script, tmp_path, {})

    assert (run.status["steps"]["step"], run.slowdowns) == (70, [])


async def test_a_slow_loader_is_measured_against_its_peers_loader(tmp_path):
    run = await trial.run(light(50, seconds=0, loader_seconds=(0.1, 0.15)), tmp_path, {})

    (slow,) = run.status["steps"]["slowdowns"]
    assert (slow["rank"], slow["phase"], 35 < slow["percent"] < 65) == (1, "loading", True), slow


async def test_an_optimizer_that_is_compiled_as_one_graph_stays_whole(tmp_path):
    run = await trial.run(light(5, style="whole-graph"), tmp_path, {})

    assert (run.verdict, len(run.status["attempts"])) == ("Succeeded", 1), run.log
