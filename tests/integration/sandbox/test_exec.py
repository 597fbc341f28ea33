"""Commands in the sandbox's containers, through the client and the API server."""

import asyncio
import hashlib
import os
import random
import re
from pathlib import Path

import pytest

import training_operator as op
from tests.integration.sandbox.containers import shell
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.kube.errors import BadRequest, ExecError, Forbidden, NotFound, Unreachable
from training_operator.kube.resources import PODS, SECRETS
from training_operator.testing.waiting import eventually

WAIT = "echo up; exec sleep 600"


@pytest.fixture
async def pod(node, kubelet_api):
    await node.create(SECRETS, "token", stringData={"value": "s3cret"})
    secret = {"secretKeyRef": {"name": "token", "key": "value"}}
    container = shell(
        WAIT,
        env=[{"name": "TOKEN", "valueFrom": secret}],
        workingDir="/work",
        volumeMounts=[{"name": "claim", "mountPath": "/work", "subPath": "jobs/a"}],
    )
    claim = {"name": "claim", "persistentVolumeClaim": {"claimName": "data"}}
    await node.start("a", container, volumes=[claim])
    return await node.status("a", lambda status: status["phase"] == "Running")


@pytest.fixture
def enter(pod, client, namespace):
    return lambda *command, **options: client.exec(namespace, "a", "main", command, **options)


async def finish(process):
    printed = {"stdout": bytearray(), "stderr": bytearray()}
    async for stream, data in process.output():
        printed[stream] += data
    return process.exit_code, printed["stdout"], printed["stderr"]


async def test_a_command_has_the_containers_variables_address_and_files(pod, enter, tmp_path):
    script = 'echo "$TOKEN" > /work/f; cat - f; getent hosts a; pwd >&2; exit 7'
    async with enter("sh", "-c", script) as process:
        code, stdout, stderr = await finish(process)
    assert (code, stdout.decode().split()) == (7, ["s3cret", pod["podIP"], "a"])
    assert stderr.decode().startswith(f"{tmp_path}/node/claims/")
    assert stderr.endswith(b"/data/jobs/a\n")


async def test_bytes_pass_unchanged_and_a_slow_reader_holds_the_writer_back(enter, tmp_path):
    data = random.Random(0).randbytes(2**20) * 48
    os.mkfifo(gate := tmp_path / "gate")
    async with enter("sh", "-c", f"echo; cat {gate}; cat", stdin=True) as process:

        async def send():
            await process.write(data)
            await process.close_stdin()

        assert await anext(process.output()) == ("stdout", b"\n")
        sending = asyncio.create_task(send())
        assert not (await asyncio.wait([sending], timeout=0.5))[0]
        await asyncio.to_thread(gate.write_bytes, b"")
        code, stdout, _ = await finish(process)
        await sending
    assert (code, hashlib.sha256(stdout).digest()) == (0, hashlib.sha256(data).digest())


async def test_a_command_that_ends_before_its_input_gives_its_own_result(enter):
    async with enter("sh", "-c", "echo no room >&2; exit 2", stdin=True) as process:
        _, result = await asyncio.gather(process.write(bytes(2**24)), finish(process))
    assert result == (2, b"", b"no room\n")


async def test_a_terminal_has_a_size_and_turns_ctrl_c_into_a_signal(enter):
    async with enter("sh", "-c", "read _; stty size; exec cat", stdin=True, tty=True) as process:
        await process.resize(120, 40)
        await process.write(b"\r")
        output, shown = process.output(), b""
        while b"40 120\r\n" not in shown:
            shown += (await anext(output))[1]
        await process.write(b"\x03")
        assert (await finish(process))[0] == 130


async def test_a_command_ends_with_its_connection_or_its_container(enter, client, namespace):
    async with enter("sh", "-c", "echo $$; exec sleep 600") as process:
        pid = int((await anext(process.output()))[1])
    await eventually(lambda: not Path(f"/proc/{pid}").exists())
    async with enter("sleep", "600") as process:
        await client.delete(PODS, namespace, "a")
        assert (await finish(process))[0] == 137


async def test_a_cut_connection_is_no_success(enter):
    async with enter("sleep", "600") as process:
        process._socket._response.connection.transport.abort()
        with pytest.raises(Unreachable, match="ended before its command did"):
            await finish(process)


async def test_each_refusal_has_its_type_and_its_cause(enter, client, namespace, control_plane):
    with pytest.raises(ExecError, match="'absent' is not a program"):
        async with enter("absent") as process:
            await finish(process)
    async with Client(load_config(control_plane.kubeconfig_for(namespace, "default"))) as nobody:
        for user, name, container, error, cause in [
            (client, "b", "main", NotFound, '"b" not found'),
            (client, "a", "other", BadRequest, "container other is not valid"),
            (nobody, "a", "main", Forbidden, "pods/exec"),
        ]:
            with pytest.raises(error, match=cause):
                async with user.exec(namespace, name, container, ["true"]):
                    pass


async def test_kubectl_can_exec(pod, control_plane, namespace):
    words = ("exec", "-i", "-n", namespace, "a", "--", "tr", "a", "b")
    assert await asyncio.to_thread(control_plane.kubectl, *words, input="aha") == "bhb"


async def test_the_manuals_example_reads_a_file(pod, client, namespace, tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/controllers.md").read_text()
    names = {"op": op}
    exec(re.search(r"async def read_file.*?(?=```)", page, re.DOTALL)[0], names)
    (tmp_path / "a").write_bytes(b"text")
    for name, content in (("a", b"text"), ("missing", None)):
        key, path = op.Key(namespace, "a"), str(tmp_path / name)
        assert await names["read_file"](client, key, "main", path) == content
