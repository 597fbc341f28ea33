"""`render` of a script or a command, and the program that starts it in a pod."""

import base64
import io
import os
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import msgspec
import pytest

from tests.support.commands import command
from training_operator.agent.protocol import expand
from training_operator.cli.main import main
from training_operator.client.errors import JobRefused
from training_operator.client.project.launch import Launch
from training_operator.client.project.options import Options
from training_operator.client.project.program import Program
from training_operator.kube.quantity import parse_quantity


@pytest.fixture
def script(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/helper.py").write_text("NAME = 'helper'")
    (tmp_path / "code/My Train.py").write_text(
        "import helper, sys\nprint(helper.NAME, *sys.argv[1:])\n"
        "open('helper.py', 'w').write('NAME = \"rewritten\"')"
    )
    return tmp_path / "code/My Train.py"


def rendered_pod(tmp_path, *args):
    """The TrainJob, its Secret, and the spec of its pods."""
    printed = command("render", *args)
    (file := tmp_path / "job.yaml").write_text(printed.out)
    (batch,) = [each for each in command("render", file).objects if each["kind"] == "Job"]
    return *printed.objects, batch["spec"]["template"]["spec"]


def variables_in(container):
    found = {}
    for each in container["env"]:
        found[each["name"]] = expand(each["value"], found) if "value" in each else "1"
    return found


def mounts_in(pod):
    volumes = {each["name"]: each for each in pod["volumes"]}
    mounts = pod["containers"][0]["volumeMounts"]
    return {each["mountPath"]: volumes[each["name"]] | each for each in mounts}


def test_every_flag_reaches_the_pods(script, tmp_path):
    flags = "--nodes 2 --gpus 4 --cpus 0.5 --memory 64Gi --procs 2 --image example.org/a -n ml"
    flags += " --env A=b=$(HOME) --queue team --label sweep=lr --node-selector example.org/gpu=h100"
    flags += " --volume data:/data/ --volume data:/again --workspace home --retries 0 --time 6h"
    flags += " --grace-period 2m --hang-timeout 10m --first-progress 1h --progress-pattern loss$"
    flags += " --on-hang report --no-restart-in-place"
    arguments = ["--name", "$$", "--", "x.py"]
    job, secret, pod = rendered_pod(tmp_path, script, *flags.split(), "--", *arguments)
    assert (job["metadata"]["namespace"], job["metadata"]["name"]) == ("ml", "my-train")
    assert job["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "team", "sweep": "lr"}
    assert (job["spec"]["backoffLimit"], job["spec"]["activeDeadlineSeconds"]) == (0, 6 * 3600)
    assert job["spec"]["recovery"]["agent"] == {
        "hangTimeoutSeconds": 600,
        "firstProgressSeconds": 3600,
        "progressPattern": "loss$",
        "onHang": "Report",
        "restartInPlace": False,
        "failFast": True,
    }
    (node,) = pod["containers"]
    words = [expand(word, {}) for word in (*node["command"], *node["args"])]
    assert words[-6:] == ["torchrun", "My Train.py", *arguments]
    variables = variables_in(node)
    assert (variables["PET_NNODES"], variables["PET_NPROC_PER_NODE"]) == ("2", "2")
    key = {"name": secret["metadata"]["name"], "key": "env.A"}
    assert {"name": "A", "valueFrom": {"secretKeyRef": key}} in node["env"]
    assert secret["stringData"] == {"env.A": "b=$(HOME)"}
    assert (node["image"], pod["terminationGracePeriodSeconds"]) == ("example.org/a", 120)
    assert pod["nodeSelector"] == {"example.org/gpu": "h100"}
    limits = {name: parse_quantity(value) for name, value in node["resources"]["limits"].items()}
    assert limits == {"nvidia.com/gpu": 4, "cpu": 0.5, "memory": 64 * 2**30}
    mounts = mounts_in(pod)
    assert mounts["/data"]["persistentVolumeClaim"] == {"claimName": "data"}
    assert mounts["/again"]["name"] == mounts["/data"]["name"]
    assert mounts["/code"]["persistentVolumeClaim"] == {"claimName": "home"}
    assert mounts["/code"]["subPath"].startswith("training-jobs/my-train-")


def test_a_value_from_the_environment_is_never_printed(script, monkeypatch):
    token = "hf_0123456789"
    monkeypatch.setenv("HF_TOKEN", token)
    printed = command("render", script, "--env=HF_TOKEN", f"--env=OTHER={token}", "--env=LR=0.1")
    _, secret = printed.objects
    assert secret["stringData"] == {"env.LR": "0.1"}
    assert set(secret["data"]) == {"start.py", "code.tar.gz"}
    assert token not in printed.out + printed.err
    assert "Run the file with --env HF_TOKEN --env OTHER" in printed.err


def test_a_range_of_nodes_lets_the_job_go_on_with_fewer(script, tmp_path):
    job, _, _ = rendered_pod(tmp_path, "--nodes=2:4", script)
    assert (job["spec"]["recovery"]["minReplicas"], job["spec"]["trainer"]["numNodes"]) == (2, 4)
    with pytest.raises(JobRefused, match="write 2:4"):
        Options.from_keywords({"nodes": "4:2"})
    refused = command("render", "--nodes=2:4", "--no-restart-in-place", script)
    assert "cannot be used with --no-restart-in-place" in refused.err


def test_a_command_gets_the_variables_of_torchrun_and_of_a_rank(script, tmp_path, monkeypatch):
    monkeypatch.chdir(script.parent)
    job, _, pod = rendered_pod(
        tmp_path, "--nodes=3", "--cpus=8", "--", "python", "-m", "a.fit", "-v"
    )
    (node,) = pod["containers"]
    assert job["metadata"]["name"] == "fit"
    assert (node["command"][-4:], node["args"]) == (["--", "python", "-m", "a.fit"], ["-v"])
    wanted = {"RANK": "1", "LOCAL_RANK": "0", "WORLD_SIZE": "3", "PET_NPROC_PER_NODE": "1"}
    assert (variables := variables_in(node)).items() >= wanted.items()
    assert variables["MASTER_ADDR"] == variables["PET_MASTER_ADDR"]

    several = command("render", "--gpus=8", "--", "python", "-m", "a.fit")
    assert "LOCAL_RANK" not in several.out and "write: -- torchrun -m a.fit" in several.err


@pytest.mark.parametrize(
    ("start_in", "args", "expected"),
    [
        ("project", ["scripts/train.py"], "scripts/train.py"),
        ("project/src", ["../scripts/train.py"], "train.py"),
        (".", ["--workdir=project", "project/scripts/train.py"], "scripts/train.py"),
        (".", ["--workdir=project", "scripts/train.py"], "scripts/train.py"),
    ],
)
def test_the_project_is_the_current_directory_if_it_holds_the_script(
    tmp_path, monkeypatch, start_in, args, expected
):
    for name in ("scripts/train.py", "src/model.py"):
        (tmp_path / "project" / name).parent.mkdir(parents=True)
        (tmp_path / "project" / name).touch()
    monkeypatch.chdir(tmp_path / start_in)
    job, secret = command("render", *args).objects
    assert job["spec"]["trainer"]["command"][-1] == expected
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(secret["data"]["code.tar.gz"]))) as code:
        assert expected in code.getnames()
        assert ("src/model.py" in code.getnames()) == (expected != "train.py")


def test_other_arguments_get_another_directory_and_ephemeral_gets_none(script, tmp_path):
    def directory(*args):
        return mounts_in(rendered_pod(tmp_path, script, *args)[2])["/code"]

    assert directory()["persistentVolumeClaim"] == {"claimName": "training-workspace"}
    assert directory()["subPath"] != directory("--", "--lr=1")["subPath"]
    assert directory("--ephemeral")["emptyDir"] == {}


def test_by_default_the_agent_is_on_and_retries_are_few(script):
    spec = command("render", script).objects[0]["spec"]
    assert (spec["backoffLimit"], spec["recovery"]["agent"]) == (2, {"failFast": True})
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
        (["--env=TRAINING_WORKDIR=/"], "`run` sets this variable itself"),
        (["--include=../outside"], "no file or directory below"),
        (["--workdir=/dev"], "is not inside the project"),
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
        (["run", "--", "bash", "absent.sh"], "absent.sh: no such file"),
        (["run", "run.sh"], "as in: -- bash run.sh"),
        (["run", "python", "a.py"], "as in: -- python a.py"),
        (["run"], "name a script or a command"),
        (["render", "absent.yaml"], "absent.yaml: No such file"),
    ],
)
def test_a_wrong_use_is_explained(args, advice):
    assert advice in command(*args).err


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["train.py", "--lr", "0.1"], "follows --, as in: run ... -- --lr"),
        (["train.py", "--memory=16"], "such as 64Gi"),
        (["train.py", "--memory=16GB"], "such as 64Gi"),
        (["train.py", "--label=lr=1e-3 "], "at most 63 letters"),
    ],
)
def test_a_wrong_flag_is_explained(args, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", *args])
    assert advice in capsys.readouterr().err


def start(script, pod, *flags, python=sys.executable):
    """Runs the job's command as a pod would, with its volumes in the directory `pod`."""
    job, code = command("render", script, "--runtime=jax-distributed", *flags).objects
    (pod / "work").mkdir(parents=True, exist_ok=True)
    for name, content in code["data"].items():
        (pod / name).write_bytes(base64.b64decode(content))
    trainer = job["spec"]["trainer"]
    env = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "PIP_NO_COMPILE": "1"}
    places = {"WORKDIR": "work", "ARCHIVE": "code.tar.gz", "VENV": "venv"}
    env |= {f"TRAINING_{name}": str(pod / place) for name, place in places.items()}
    words = [python, pod / "start.py", *trainer["command"][2:], *trainer["args"]]
    return subprocess.check_output(words, env=env, text=True)


def test_the_script_finds_its_modules_and_a_restart_keeps_what_it_wrote(script, tmp_path):
    assert start(script, tmp_path / "pod", "--", "--lr", "0.1") == "helper --lr 0.1\n"
    assert start(script, tmp_path / "pod") == "rewritten\n"


@pytest.mark.parametrize("has_pip", [True, False])
def test_packages_are_installed_beside_the_images_own(script, tmp_path, has_pip):
    venv.create(image := tmp_path / "image", symlinks=True)
    own = next(image.glob("lib/*/site-packages"))
    for package in Path(msgspec.__file__).parents[1].glob("*"):
        if package.name.startswith(("msgspec", "pip") if has_pip else "msgspec"):
            (own / package.name).symlink_to(package)
    with zipfile.ZipFile(script.with_name("extra-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("extra.py", "")
        metadata = "Metadata-Version: 2.1\nName: extra\nVersion: 1\nRequires-Dist: msgspec\n"
        wheel.writestr("extra-1.dist-info/METADATA", metadata)
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    script.with_name("requirements.txt").write_text("./extra-1-py3-none-any.whl\n")
    script.write_text("import extra, msgspec; print(extra.__file__)")
    printed = start(script, tmp_path / "pod", "--pip=requirements.txt", python=image / "bin/python")
    assert printed.splitlines()[-1].startswith(str(tmp_path / "pod/venv"))


@pytest.mark.parametrize(("flags", "quiet"), [([], False), (["--first-progress=1h"], True)])
def test_pip_does_not_end_the_wait_for_the_first_progress(script, tmp_path, flags, quiet):
    *_, pod = rendered_pod(tmp_path, script, "--pip=six", "--hang-timeout=1m", *flags)
    command = pod["containers"][0]["command"]
    assert ("--quiet" in command[: command.index("six")]) == quiet


@pytest.mark.parametrize(("pip", "needed"), [([], ["accelerate"]), (["accelerate"], [])])
def test_the_sandbox_asks_for_no_program_that_pip_may_bring(tmp_path, pip, needed):
    program = Program.of_command(["accelerate", "launch"], str(tmp_path))
    assert Launch(program, Options(pip=pip), print, print, print).for_sandbox()[1] == needed
