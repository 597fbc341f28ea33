"""Real projects lose nothing to a fault with the agent, and never fare better without it.

Each case runs twice at once: with the agent, and without it as the control. With it, the job must
succeed, keep every checkpoint whole, resume from the latest, and reach the loss of a run with no
fault. It may spend one retry on a crash, none on an eviction, and no more than a control that
succeeds. The `sitecustomize` that injects the faults needs Python 3.12.
"""

import asyncio
import functools
import shutil

import pytest

from tests.support.commands import recommended_defaults
from tests.workloads.catalog import HYDRA_DDP, JAX, LIGHTNING, SAVE_EVERY, TRAINER
from tests.workloads.faults import CrashDuringSave, Evict, Hang, Kill, Raise
from tests.workloads.harness import Trial

# The first test of a project also installs its framework.
pytestmark = pytest.mark.timeout(1800)


def case(project, *faults, **failure):
    """`failure` has what `status.lastFailure` must say with the agent, or a part of its message."""
    name = "-".join([project.name, *(type(fault).__name__ for fault in faults)])
    # CI has the other faults in the test of a large project, and in the catalogue of causes.
    marks = [pytest.mark.ci] if name == "trainer-Hang" else []
    return pytest.param(project, faults, failure, id=name, marks=marks)


CASES = [
    case(TRAINER, Raise(), rank=1, message=Raise.message),
    case(TRAINER, Kill(), rank=1, exitCode=137),
    case(TRAINER, Hang(), rank=1, reason="Hang"),
    case(TRAINER, CrashDuringSave(), rank=1, exitCode=137),
    case(TRAINER, Evict()),
    case(LIGHTNING, Raise(), rank=1, message=Raise.message),
    case(LIGHTNING, Kill(), rank=1, exitCode=137),
    case(LIGHTNING, Hang(), rank=1, reason="Hang"),
    case(LIGHTNING, CrashDuringSave(), rank=1, exitCode=137),
    case(LIGHTNING, Evict()),
    case(HYDRA_DDP, Raise(), rank=1),
    case(HYDRA_DDP, Kill(), rank=1, exitCode=137),
    case(HYDRA_DDP, Hang(), rank=1, reason="Hang"),
    case(HYDRA_DDP, CrashDuringSave(), rank=1, exitCode=137),
    case(HYDRA_DDP, Evict()),
    case(JAX, Raise(), rank=1, message=Raise.message),
    case(JAX, Kill(), exitCode=137),
    case(JAX, Hang(), reason="Hang"),
    case(JAX, CrashDuringSave(), exitCode=137),
    case(JAX, Evict()),
]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """Gives a project's outcome with no fault and no agent."""

    @functools.cache
    def outcome_of(project):
        trial = Trial(project, tmp_path_factory.mktemp(project.name), agent=False)
        outcome = asyncio.run(trial.run())
        print(f"undisturbed: {outcome}")
        assert (outcome.verdict, outcome.retries, outcome.resumed_from) == ("Succeeded", 0, 0)
        assert len(outcome.whole) >= 3 and not outcome.torn
        return outcome

    return outcome_of


def assert_unharmed(outcome, faults, undisturbed):
    assert outcome.verdict == "Succeeded", outcome.log.read_text(errors="replace")[-4000:]
    assert outcome.retries <= sum(fault.retries for fault in faults)
    assert not outcome.torn
    assert set(outcome.whole) >= set(undisturbed.whole)
    # An attempt that went back to an older checkpoint would write the lost one again.
    assert outcome.resumed_from >= sum(fault.step - fault.step % SAVE_EVERY for fault in faults)
    assert outcome.loss == pytest.approx(undisturbed.loss, rel=1e-6)


@pytest.mark.parametrize(("project", "faults", "failure"), CASES)
def test_a_fault_does_no_more_harm_with_the_agent(project, faults, failure, undisturbed, tmp_path):
    async def both():
        return await asyncio.gather(
            Trial(project, tmp_path / "agent", faults, agent=True).run(),
            Trial(project, tmp_path / "control", faults, agent=False).run(),
        )

    expected = undisturbed(project)

    outcome, control = asyncio.run(both())

    print(f"with the agent: {outcome}\nwithout: {control}")
    assert_unharmed(outcome, faults, expected)
    if control.verdict == "Succeeded":
        assert outcome.retries <= control.retries
        # This counts what a project saves on SIGTERM, at a step that differs from run to run.
        assert len(outcome.whole) >= len(control.whole)
    said = outcome.status["lastFailure"]
    for name, value in failure.items():
        assert value in said[name] if name == "message" else value == said.get(name), str(said)


@pytest.mark.parametrize("project", [TRAINER, LIGHTNING, HYDRA_DDP, JAX], ids=lambda e: e.name)
def test_a_job_with_no_settings_survives_an_eviction_under_the_recommended_defaults(
    project, undisturbed, tmp_path
):
    trial = Trial(project, tmp_path, [Evict()], agent=True)

    outcome = asyncio.run(trial.run(recommended_defaults(tmp_path), str(trial.without_settings())))

    assert_unharmed(outcome, [Evict()], undisturbed(project))
    assert outcome.status["defaults"] and outcome.status["freeRestarts"] == 1
    assert "skippedAgent" not in outcome.status


@pytest.mark.ci
def test_run_takes_a_large_project_through_a_crash_during_a_save_and_an_eviction(
    undisturbed, tmp_path
):
    faults = [CrashDuringSave(), Evict(step=5)]
    trial = Trial(TRAINER, tmp_path, faults, agent=True)
    for number in range(300):
        config = f"configs/sweep-{number // 20}/run-{number}.yaml"
        (trial.code / config).parent.mkdir(exist_ok=True)
        shutil.copy(trial.code / "configs/tiny.yaml", trial.code / config)
    script = ["train.py", "--", "--config", config, "--output_dir", str(trial.output)]

    outcome = asyncio.run(trial.run("--nodes", "2", *script))

    print(outcome)
    assert_unharmed(outcome, faults, undisturbed(TRAINER))
    assert (outcome.retries, outcome.status["freeRestarts"]) == (1, 1)
