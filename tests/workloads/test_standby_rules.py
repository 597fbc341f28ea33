"""What a standby leaves out, and when a start is cold. The libraries here are small fakes."""

import os
from pathlib import Path

import pytest

from tests.support.agent_program import PYTHON, scripted_operator
from tests.support.warm_job import LIBRARY, Job
from training_operator.testing.waiting import eventually


@pytest.fixture
async def job(tmp_path):
    async with scripted_operator(tmp_path) as operator:
        yield Job(operator)


@pytest.mark.parametrize(
    ("before", "command", "change", "why"),
    [
        ("", "", ("site-packages/library.py", LIBRARY + "#"), "library.py has changed"),
        ("", "", ("library.py", LIBRARY), "library.py has changed"),
        ("", "export RUN=$TRAINING_ATTEMPT;", None, "the variable RUN has changed"),
        ("", "umask 02$TRAINING_ATTEMPT;", None, "another Umask"),
        ("os.environ['MODE'] = str(ATTEMPT)", "", None, "the script sets MODE otherwise"),
        ("ATTEMPT or os.environ.update(MODE='a')", "", None, "the script sets MODE otherwise"),
    ],
    ids=["edited", "shadowed", "exported", "umask", "set otherwise", "no longer set"],
)
async def test_any_doubt_makes_the_start_cold(job, before, command, change, why):
    script = f"{before}\nimport library\nsay(loaded=library.LOADED_IN)"
    await job.start(script, "sh", "-c", f"{command} exec {PYTHON} train.py")
    await eventually(lambda: job.standbys)
    if change:
        job.write(*change)

    start, reason = await job.restart()

    assert start == "Cold" and why in reason
    assert job.said == [{"loaded": "0"}, {"loaded": "1"}]


@pytest.mark.parametrize(
    ("before", "source"),
    [
        ("", "device = open('/dev/full')"),
        ("", "import own"),
        ("import random; random.seed(0)", "import random; random.random()"),
        ("def patch(): pass\nlibrary.function = patch", ""),
        ("", "import signal; signal.signal(signal.SIGUSR1, print)"),
    ],
    ids=["device", "own code", "random numbers", "patched", "signal handler"],
)
async def test_a_standby_stops_before_an_import_that_must_not_come_early(job, before, source):
    job.write("own.py", "print('own code runs', file=open('runs', 'a'))")
    job.write("site-packages/late.py", f"{source}\n{LIBRARY}")
    script = f"import library\n{before}\nimport late\nsay(in_=[library.LOADED_IN, late.LOADED_IN])"
    await job.start(script)
    (standby,) = await eventually(lambda: job.standbys)
    assert "/dev/full" not in map(os.readlink, Path(f"/proc/{standby}/fd").iterdir())

    assert await job.restart() == ("Warm", "")

    assert job.said[1] == {"in_": ["0", "1"]}
    if "own" in source:
        assert (job.directory / "runs").read_text().count("runs") == 2


async def test_a_package_that_was_installed_from_source_is_the_users_own(job):
    about = "site-packages/library-1.dist-info"
    job.write(f"{about}/direct_url.json", '{"dir_info": {}}')
    job.write(f"{about}/INSTALLER", "pip")
    job.write(f"{about}/RECORD", "library.py,,")
    job.write("site-packages/first.py", "")
    await job.start("import first, library\nsay(loaded=library.LOADED_IN)")

    await job.restart()

    assert job.said[1] == {"loaded": "1"}


async def test_no_standby_loads_before_the_first_steps(job):
    await job.start("import library\nprint('step 1', file=sys.stderr)\ntime.sleep(600)")
    await job.operator.report(progressed=True)

    assert await job.restart(standbys=0) == (
        "Cold",
        "the attempt before ended before its first steps",
    )
