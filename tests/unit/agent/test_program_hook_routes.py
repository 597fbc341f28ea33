"""The hook reaches Python although a script replaces PYTHONPATH, and changes nothing else."""

import shutil
import subprocess

import pytest

from tests.support.agent_program import PYTHON

NO_SERVER = {"KUBEFLOW_TRAINER_SERVER_URL": None}
IS_HOOKED = "import sys; print('_training_agent_hook' in sys.modules)"


@pytest.fixture
def outside_venv():
    """The interpreter that the tests' virtual environment, if any, is made from."""
    ask = "import sys; print(getattr(sys, '_base_executable', sys.executable))"
    return subprocess.check_output([PYTHON, "-c", ask], text=True).strip()


@pytest.mark.parametrize(
    "replace", ["export PYTHONPATH=/mine;", "PYTHONPATH=/mine", "env -u PYTHONPATH"]
)
async def test_the_hook_is_loaded_after_pythonpath_is_replaced(operator, outside_venv, replace):
    script = f'{replace} {PYTHON} -c "{IS_HOOKED}"; {replace} {outside_venv} -c "{IS_HOOKED}"'
    agent = await operator.start("sh", "-c", script, **NO_SERVER)
    assert await agent.exit_code() == 0
    assert (agent.stdout, agent.stderr) == (b"True\nTrue\n", b"")


async def test_the_real_user_site_and_the_path_stay_as_they_are(operator, outside_venv, tmp_path):
    ask = "import site, sys, sysconfig; print(site.USER_SITE, sys.path, sys.executable)"
    ask += "; print(sysconfig.get_path('scripts', 'posix_user'))"
    variables = {"HOME": str(tmp_path / "home"), "PYTHONPATH": "/mine"}
    user_site = subprocess.check_output([outside_venv, "-c", ask], env=variables).split()[0]
    (tmp_path / user_site.decode()).mkdir(parents=True)
    script = f'export PYTHONPATH=/mine; {outside_venv} -c "{ask}"'
    without = subprocess.check_output([shutil.which("sh"), "-c", script], env=variables)
    agent = await operator.start("sh", "-c", script, **variables, **NO_SERVER)
    await agent.exit_code()
    assert agent.stdout == without and without.count(user_site) == 2


async def test_the_user_base_leads_to_the_users_programs(operator, outside_venv, tmp_path):
    (programs := tmp_path / "home/.local/bin").mkdir(parents=True)
    (programs / "tool").symlink_to(shutil.which("echo"))
    script = f"$({outside_venv} -m site --user-base)/bin/tool ran"
    agent = await operator.start("sh", "-c", script, HOME=str(tmp_path / "home"), **NO_SERVER)
    assert (await agent.exit_code(), agent.stdout) == (0, b"ran\n")


async def test_a_wrapped_python_is_still_that_of_its_environment(operator):
    ask = (
        f"{PYTHON} -c 'import sys; print(sys.prefix)'; ls $(dirname $(command -v {PYTHON}))/../lib"
    )
    agent = await operator.start("sh", "-c", ask, **NO_SERVER)
    await agent.exit_code()
    assert agent.stdout == subprocess.check_output(["sh", "-c", ask])
