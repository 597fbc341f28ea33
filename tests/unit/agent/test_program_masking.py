"""The agent takes the values of the pod's Secrets out of what it reports."""

import pytest

from tests.support.agent_program import python
from tests.support.world import World, pytorch
from training_operator.agent.program.masking import masked

VALUE = "c0rrect/horse-battery"
NO_SERVER = {"KUBEFLOW_TRAINER_SERVER_URL": None}
SECRET = {"DB": VALUE, "TRAINING_AGENT_SECRET_VARIABLES": "DB"}
RAISES = "import os; raise OSError('no login with ' + os.environ['DB'] + ' at ftp://me:hunter2@h')"
MASKED = "OSError: no login with ${DB} at ftp://me:***@h"


async def test_a_report_is_masked(operator):
    await operator.start(*python(RAISES), **SECRET)
    failure = await operator.failure()
    assert MASKED in failure["message"] and MASKED in failure["logTail"]
    assert VALUE not in str(operator.reports)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (python(RAISES), MASKED),
        (("sh", "-c", 'echo "own $DB" >> termination-log; exit 1'), "own ${DB}"),
        # The kubelet copies the log only into a message that is empty.
        (("sh", "-c", "kill -9 $PPID"), "\n"),
    ],
)
async def test_the_termination_message_is_masked_whoever_writes_it(operator, command, message):
    agent = await operator.start(*command, **SECRET, **NO_SERVER)
    await agent.exit_code()
    assert message in agent.termination_message and VALUE not in agent.termination_message


@pytest.mark.one_python
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("?k=c0rrect%2Fhorse-battery", "?k=${DB}"),
        ("cut at c0rrect/hor\nnext", "cut at ${DB}\nnext"),
        ("rse-battery is where the log begins", "${DB} is where the log begins"),
        ("file-value and AKIA0123456789ABCDEFGH", "${password} and ${credentials}"),
        ("injected-value", "${HF_TOKEN}"),
        ("true, c0rrect/horses, [default] region, /run/token", None),
    ],
)
def test_values_are_found_in_files_in_other_forms_and_in_part(monkeypatch, tmp_path, text, wanted):
    (tmp_path / "password").write_text("file-value\n")
    (tmp_path / "credentials").write_text("[default]\nregion = x\nid = AKIA0123456789ABCDEFGH\n")
    (tmp_path / "code.tar.gz").write_bytes(b"\x1f\x8b\xff")
    variables = {"DB": VALUE, "FLAG": "true", "HF_TOKEN": "injected-value", "A_TOKEN": "/run/token"}
    variables["TRAINING_AGENT_SECRET_VARIABLES"] = "DB\nFLAG"
    variables["TRAINING_AGENT_SECRET_PATHS"] = f"{tmp_path}\n{tmp_path}/absent"
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert masked(text) == [wanted or text]


@pytest.mark.one_python
def test_the_agent_is_told_of_every_way_in_which_its_container_gets_a_secret():
    container = {
        "name": "pytorch",
        "image": "train",
        "command": ["train"],
        "env": [{"name": "DB", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}],
        "envFrom": [{"configMapRef": {"name": "plain"}}, {"secretRef": {"name": "b"}}],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("c", "d", "data")],
    }
    volumes = [
        {"name": "c", "secret": {"secretName": "c"}},
        {"name": "d", "projected": {"sources": [{"secret": {"name": "d"}}]}},
        {"name": "data", "emptyDir": {}},
    ]
    job = pytorch(pod={"containers": [container], "volumes": volumes}, recovery={"agent": {}})
    spec = World(job).settle().pods["j-master-0"]["spec"]
    env = {each["name"]: each.get("value") for each in spec["containers"][0]["env"]}
    assert env["TRAINING_AGENT_SECRET_VARIABLES"] == "DB"
    assert env["TRAINING_AGENT_SECRET_PATHS"] == "/c\n/d\n/var/run/training-agent-secret-0"
    assert {"secretName": "b", "optional": True} in [each.get("secret") for each in spec["volumes"]]
