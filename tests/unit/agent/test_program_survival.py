"""A command that survives a rank's crash without the agent survives it with one."""

import shutil

import pytest

from tests.support.agent_program import PYTHON
from tests.support.stand_ins import Project
from training_operator.agent.assess.causes import read_termination
from training_operator.agent.program.shell_scripts import ends_with

pytestmark = pytest.mark.one_python

TORCHRUN = ["/usr/bin/python3", "/usr/bin/torchrun", "a.py"]
# As the Kubeflow SDK writes it.
SDK = """
if ! [ -x "$(command -v pip)" ]; then
    python -m ensurepip || apt-get install python-pip
fi
PACKAGES=(tqdm 'a[b]')
read -r -d '' SCRIPT << EOM

def train():
    for step in range(3):
        if step: print("don't {")
train()

EOM
printf "%s" "$SCRIPT" > "a.py"
torchrun "a.py\""""
ENDS = [
    SDK,
    "cd /src && A=1 exec torchrun a.py > log 2>&1  # or else || true\n",
    "set -euo pipefail\nif [ $A ]; then echo a; fi\ntorchrun \\\n a.py | tee log\necho done",
    "case $A in a) B=1;; *) B=2;; esac\n$LAUNCHER $ARGUMENTS\nexit $?",
    "torchrun b.py ||\n  torchrun a.py",
    "set -e\npython prepare.py || true\ntorchrun a.py\ntorchrun b.py",
]
GOES_ON = [
    "torchrun a.py || torchrun b.py",
    "torchrun a.py &&\n echo yes ||\n echo no",
    "torchrun a.py\ntorchrun b.py",
    "torchrun a.py | tee log",
    "for i in 1 2 3; do torchrun a.py && break; done",
    "set -e\nuntil torchrun a.py; do sleep 1; done",
    "set -e\ntrain() {\n torchrun a.py\n}\ntrain || train",
    "set -e\nset +e\ntorchrun a.py\necho $?",
    "if [ $A ]; then set -e; fi\ntorchrun a.py\necho done",
    "set -e\ntorchrun a.py && echo yes\necho done",
    "set -e\n! torchrun a.py",
    "trap upload EXIT\ntorchrun a.py",
    "torchrun a.py &\nwait",
    "source other.sh",
    "",
]


@pytest.mark.parametrize("script", [*ENDS, *GOES_ON])
def test_only_a_plain_script_is_known_to_end(script):
    assert ends_with(script, [], TORCHRUN, through_pipes=False) == (script in ENDS)


def test_the_shells_own_options_count_and_a_pipe_may_hide_the_code():
    assert ends_with("torchrun a.py; echo done", ["-ec"], TORCHRUN, through_pipes=False)
    assert ends_with("torchrun a.py | tee log", [], TORCHRUN, through_pipes=True)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


FIRST_TIME = "if not os.path.exists('second'): done('second'); load()"
RETRIES = {
    "or": "{0} || {0}",
    "loop": "until {0}; do :; done",
    "python": f"{PYTHON} -c 'import os, sys; [os.system(sys.argv[1]) for _ in (1, 2)]' \"{{0}}\"",
}


@pytest.mark.parametrize("script", RETRIES.values(), ids=RETRIES)
async def test_a_script_may_retry_its_launcher(operator, project, script):
    agent = await operator.start("sh", "-c", script.format(project.launch(FIRST_TIME)))
    assert await agent.exit_code() == 0 and b"shard 17" in agent.stderr
    assert not any(each["failure"] for each in operator.reports)
    assert read_termination(agent.termination_message).message == ""


@pytest.mark.parametrize("then", ["| cat", "; echo done"])
@pytest.mark.parametrize(("optional", "code"), [(None, 1), ("true", 0)])
async def test_only_an_agent_that_was_asked_for_overrules_an_exit_with_0(
    operator, project, then, optional, code
):
    command = f"{project.launch('load()')} {then}"
    agent = await operator.start(
        "sh", "-c", command, KUBEFLOW_TRAINER_SERVER_URL=None, TRAINING_AGENT_OPTIONAL=optional
    )
    assert await agent.exit_code() == code
    assert read_termination(agent.termination_message).message.startswith("OSError: shard 17")


@pytest.mark.parametrize("shell", ["sh", "bash"])
async def test_a_crash_behind_a_plain_script_is_reported_before_the_launcher_knows(
    operator, project, shell
):
    launch = project.launch("atexit.register(stay)\nload()")
    (operator.directory / "run.sh").write_text(f"set -e\n{launch}\necho done\n")
    await operator.start(shell, "run.sh", TRAINING_AGENT_OPTIONAL="true")
    assert (await operator.failure(state="Running"))["rank"] == 0


async def test_an_agent_that_cannot_be_imported_says_why(operator):
    operator.program = shutil.copytree(operator.program, operator.directory / "program")
    (operator.program / "server.py").write_text("import _absent_ssl")
    agent = await operator.start("true", as_shipped=True)
    assert await agent.exit_code() == 1
    assert agent.termination_message.startswith("training-agent cannot start: ModuleNotFoundError")
