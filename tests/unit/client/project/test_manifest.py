"""`render` of a script, and the program that starts it in a pod."""

import base64
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.commands import command
from training_operator.sandbox.node.variables import expand


@pytest.fixture
def script(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/helper.py").write_text("NAME = 'helper'")
    (tmp_path / "code/My Train.py").write_text(
        "import helper, sys\nprint(helper.NAME, *sys.argv[1:])\n"
        "open('helper.py', 'w').write('NAME = \"rewritten\"')"
    )
    return tmp_path / "code/My Train.py"


def test_every_flag_reaches_the_pods(script, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "$(HOME)")
    flags = "--nodes 2 --gpus 4 --image example.org/a --env MINE --env A=b=c --queue team -n ml"
    flags += " --volume data:/data/ --volume data:/again --retries 0 --hang-timeout 10m"
    printed = command("render", script, *flags.split(), "--", "--name", "$$", "--", "x.py")
    job, code = printed.objects
    assert job["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "team"}
    assert job["spec"]["backoffLimit"] == 0
    assert job["spec"]["recovery"]["agent"] == {"hangTimeoutSeconds": 600}

    (tmp_path / "job.yaml").write_text(printed.out)
    (batch,) = [o for o in command("render", tmp_path / "job.yaml").objects if o["kind"] == "Job"]
    assert (batch["metadata"]["namespace"], batch["metadata"]["name"]) == ("ml", "my-train-node-0")
    pod = batch["spec"]["template"]["spec"]
    (node,) = pod["containers"]
    words = [expand(word, {}) for word in (*node["command"], *node["args"])]
    assert words[-6:] == ["torchrun", "My Train.py", "--name", "$$", "--", "x.py"]
    env = {each["name"]: expand(each.get("value", ""), {"HOME": "/"}) for each in node["env"]}
    assert (env["MINE"], env["A"], env["PET_NNODES"]) == ("$(HOME)", "b=c", "2")
    assert node["image"] == "example.org/a"
    assert str(node["resources"]["limits"]["nvidia.com/gpu"]) == "4"
    volumes = {volume.pop("name"): volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in node["volumeMounts"]}
    assert mounted["/data"] == {"persistentVolumeClaim": {"claimName": "data"}}
    assert mounted["/again"] is mounted["/data"]
    assert mounted["/var/run/training-code"] == {"configMap": {"name": code["metadata"]["name"]}}


def test_by_default_the_agent_is_on_and_retries_are_few(script):
    spec = command("render", script).objects[0]["spec"]
    assert (spec["backoffLimit"], spec["recovery"]["agent"]) == (2, {})
    assert command("render", script).out == command("render", script).out


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--runtime=mpi-distributed"], "cannot run on an MPI runtime"),
        (["--volume=a:/code"], "something else is mounted at /code"),
        (["--pip=absent.txt"], "is not among the files"),
        (["--env=PET_NNODES=3"], "PET_NNODES"),
        (["--name=" + "a" * 60], "must be at most"),
        (["--hang-timeout=0"], "hangTimeoutSeconds"),
        (["data.csv"], "The script's arguments follow --"),
    ],
)
def test_a_job_that_could_not_run_is_an_error(script, args, advice):
    result = command("render", script, *args)
    assert (result.status, result.out) == (1, "") and advice in result.err


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["run", "absent.py"], "absent.py: no such file"),
        (["run", "job.yaml", "--nodes=2"], "--nodes: only for a script"),
        (["run", "a.py", "--detach"], "the sandbox ends with `run`"),
        (["render", "absent.yaml"], "absent.yaml: No such file"),
    ],
)
def test_a_wrong_use_is_explained(args, advice):
    assert advice in command(*args).err


def start(script, pod, *flags):
    """Runs the job's command as a pod would, with its volumes in the directory `pod`."""
    job, code = command("render", script, "--runtime=jax-distributed", *flags).objects
    (pod / "work").mkdir(parents=True, exist_ok=True)
    (pod / "start.py").write_text(code["data"]["start.py"])
    (pod / "code.tar.gz").write_bytes(base64.b64decode(code["binaryData"]["code.tar.gz"]))
    trainer = job["spec"]["trainer"]
    words = [sys.executable, pod / "start.py", pod / "work", *trainer["command"][3:]]
    env = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([*words, *trainer["args"]], env=env, text=True)


def test_the_script_finds_its_modules_and_a_restart_keeps_what_it_wrote(script, tmp_path):
    assert start(script, tmp_path / "pod", "--", "--lr", "0.1") == "helper --lr 0.1\n"
    assert start(script, tmp_path / "pod") == "rewritten\n"


def test_packages_are_installed_beside_the_images_own(script, tmp_path):
    with zipfile.ZipFile(script.with_name("extra-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("extra.py", "")
        metadata = "Metadata-Version: 2.1\nName: extra\nVersion: 1\nRequires-Dist: msgspec\n"
        wheel.writestr("extra-1.dist-info/METADATA", metadata)
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    script.with_name("requirements.txt").write_text("./extra-1-py3-none-any.whl\n")
    script.write_text("import extra, msgspec; print(extra.__file__)")
    printed = start(script, tmp_path / "pod", "--pip=requirements.txt")
    assert printed.splitlines()[-1].startswith(str(tmp_path / "pod/work"))
