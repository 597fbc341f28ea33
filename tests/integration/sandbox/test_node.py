"""The sandbox's node runs pods as a kubelet does."""

import json
import sys
from pathlib import Path

import jwt
import pytest

from tests.integration.sandbox.containers import python, shell
from training_operator.client.sandbox import ENVIRONMENT_ANNOTATION, ENVIRONMENT_KEY
from training_operator.kube.resources import CONFIG_MAPS, PODS, SECRETS
from training_operator.testing.waiting import eventually

SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
VOLUMES = [{"name": "shared", "emptyDir": {}}]
UNTIL_STOPPED = "echo ready; while :; do sleep 1000 & wait; done"


def state(status, field="containerStatuses"):
    return status[field][0]["state"]


def holding(status):
    return {each["type"] for each in status["conditions"] if each["status"] == "True"}


async def test_a_running_pod_is_bound_ready_and_has_a_loopback_address(node, client, namespace):
    await node.start("a", shell(UNTIL_STOPPED))
    status = await node.status("a", lambda status: status["phase"] == "Running")
    assert holding(status) == {"PodScheduled", "Initialized", "ContainersReady", "Ready"}
    assert status["podIP"].startswith("127.")
    assert (await client.get(PODS, namespace, "a"))["spec"]["nodeName"] == "sandbox"


@pytest.mark.parametrize(
    ("script", "phase", "code"),
    [("true", "Succeeded", 0), ("exit 3", "Failed", 3), ("kill -9 $$$$", "Failed", 137)],
)
async def test_the_exit_code_decides_the_phase(node, script, phase, code):
    await node.start("a", shell(script))
    status = await node.ended("a")
    assert (status["phase"], state(status)["terminated"]["exitCode"]) == (phase, code)
    assert "Ready" not in holding(status)


async def test_output_arrives_by_line_whatever_its_bytes(node):
    await node.start("a", shell(r"printf 'one\r\ntwo\rbad \377\n'; echo error >&2; printf last"))
    await node.ended("a")
    assert node.lines["a"] == ["one", "two", "bad \ufffd", "error", "last"]


async def test_a_progress_bar_is_not_shown_at_every_drawing(node):
    await node.start("a", shell(r"for n in 1 2 3 4; do printf '\r%s/4' $n; done; echo"))
    await node.ended("a")
    assert node.lines["a"] == ["1/4", "4/4"]


async def test_a_pod_that_asks_for_gpus_runs_one_process(node):
    env = [{"name": "PET_NPROC_PER_NODE", "value": "auto"}]
    resources = {"limits": {"nvidia.com/gpu": 8}}
    await node.start("a", shell("echo $PET_NPROC_PER_NODE", env=env, resources=resources))
    await node.printed("a", "1")


async def test_init_containers_run_in_order_and_sidecars_outlast_the_containers(node):
    sidecar = "trap 'echo sidecar stops; exit 1' TERM; touch /shared/up; " + UNTIL_STOPPED
    await node.start(
        "a",
        shell("cat /shared/file", **SHARED),
        initContainers=[
            shell("echo first > /shared/file", "first", **SHARED),
            shell(sidecar, "sidecar", restartPolicy="Always", **SHARED),
            shell(
                "until [ -e /shared/up ]; do sleep 0.05; done; echo last >> /shared/file",
                "last",
                **SHARED,
            ),
        ],
        volumes=VOLUMES,
    )
    assert (await node.ended("a"))["phase"] == "Succeeded"
    assert [line for line in node.lines["a"] if line != "ready"] == [
        "first",
        "last",
        "sidecar stops",
    ]


async def test_a_failed_init_container_fails_the_pod_before_its_containers_start(node):
    await node.start("a", shell("echo started"), initContainers=[shell("exit 2", "init")])
    status = await node.ended("a")
    assert status["phase"] == "Failed"
    assert state(status, "initContainerStatuses")["terminated"]["exitCode"] == 2
    assert state(status)["waiting"]["reason"] == "PodInitializing"
    assert node.lines["a"] == []


async def test_on_failure_restarts_in_place_until_success(node):
    once = shell("[ -e /shared/tried ] || { touch /shared/tried; exit 7; }", **SHARED)
    await node.start("a", once, restartPolicy="OnFailure", volumes=VOLUMES)
    status = await node.ended("a")
    (container,) = status["containerStatuses"]
    assert (status["phase"], container["restartCount"]) == ("Succeeded", 1)
    assert container["lastState"]["terminated"]["exitCode"] == 7


async def test_always_restarts_after_success_too(node):
    await node.start("a", shell("true"), restartPolicy="Always")
    status = await node.status("a", lambda s: s["containerStatuses"][0]["restartCount"])
    assert status["phase"] == "Running"


@pytest.mark.parametrize(("trap", "grace", "code"), [("exit 5", 600, 5), (":", 1, 137)])
async def test_deletion_sends_sigterm_and_kills_after_the_grace_period(
    node, client, namespace, trap, grace, code
):
    await node.start("a", shell(f"trap 'echo asked; {trap}' TERM; {UNTIL_STOPPED}"))
    await client.patch(PODS, namespace, "a", {"metadata": {"finalizers": ["example.com/keep"]}})
    await node.printed("a", "ready")
    await client.delete(PODS, namespace, "a", grace_seconds=grace)
    assert state(await node.ended("a"))["terminated"]["exitCode"] == code
    assert node.lines["a"] == ["ready", "asked"]
    await client.patch(PODS, namespace, "a", {"metadata": {"finalizers": None}})

    async def gone():
        return not await client.list(PODS, namespace)

    await eventually(gone)


async def test_a_force_deleted_pod_never_writes_its_successors_status(node, client, namespace):
    await node.start("a", shell(f"trap '' TERM; echo $$$$; {UNTIL_STOPPED}"))
    await node.printed("a", "ready")
    await client.delete(PODS, namespace, "a", grace_seconds=0)
    await node.start("a", shell(f"while kill -0 {node.lines['a'][0]} 2>&-; do sleep 0.1; done"))
    assert (await node.ended("a"))["phase"] == "Succeeded"


async def test_a_pod_fails_at_its_deadline(node):
    await node.start("a", shell(UNTIL_STOPPED), activeDeadlineSeconds=1, restartPolicy="Always")
    status = await node.ended("a")
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


async def test_a_deadline_that_is_set_later_stops_the_pod_within_its_grace_period(node):
    script = "trap 'sleep 0.2; echo saved; exit 0' TERM; echo up; while :; do sleep 0.05; done"
    await node.start("a", shell(script))
    await eventually(lambda: node.lines["a"])
    await node.client.patch(PODS, node.namespace, "a", {"spec": {"activeDeadlineSeconds": 1}})
    status = await node.ended("a")
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")
    assert node.lines["a"][-1] == "saved"


async def test_the_termination_message_comes_from_its_file_or_from_the_log(node):
    await node.start(
        "a",
        shell("printf written > /dev/termination-log; echo logged; exit 1", "file"),
        shell("echo logged; exit 1", "log", terminationMessagePolicy="FallbackToLogsOnError"),
        shell("echo logged; exit 1", "neither"),
    )
    statuses = (await node.ended("a"))["containerStatuses"]
    messages = [each["state"]["terminated"].get("message") for each in statuses]
    assert messages == ["written", "logged\n", None]


async def test_variables_come_from_every_source_and_not_from_the_user(node, monkeypatch):
    monkeypatch.setenv("RANK", "9")
    await node.create(CONFIG_MAPS, "settings", data={"colour": "red"})
    await node.create(SECRETS, "login", stringData={"word": "open"})
    sources = {
        "NAME": {"fieldRef": {"fieldPath": "metadata.name"}},
        "LABEL": {"fieldRef": {"fieldPath": "metadata.labels['a.b/c']"}},
        "IP": {"fieldRef": {"fieldPath": "status.podIP"}},
        "MEMORY": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}},
        "WORD": {"secretKeyRef": {"name": "login", "key": "word"}},
        "MAYBE": {"configMapKeyRef": {"name": "absent", "key": "x", "optional": True}},
    }
    container = shell(
        'echo "$BOTH $LABEL $IP $MEMORY $WORD ${MAYBE-unset} ${RANK-unset} $0"',
        args=["$(NAME)"],
        env=[
            *({"name": name, "valueFrom": source} for name, source in sources.items()),
            {"name": "BOTH", "value": "$(NAME)-$(MY_colour)"},
        ],
        envFrom=[{"prefix": "MY_", "configMapRef": {"name": "settings"}}],
        resources={"limits": {"memory": "1Gi"}},
    )
    await node.start("a", container, labels={"a.b/c": "d"})
    ip = (await node.ended("a"))["podIP"]
    assert node.lines["a"] == [f"a-red d {ip} 1024 open unset unset a"]


async def test_a_container_waits_for_its_config_map_and_then_reads_its_files(node):
    source = {"name": "scripts", "items": [{"key": "run", "path": "bin/run", "mode": 0o555}]}
    container = shell("/shared/bin/run", **SHARED)
    await node.start("a", container, volumes=[{"name": "shared", "configMap": source}])
    status = await node.status("a", lambda s: "scripts" in str(state(s)))
    assert state(status)["waiting"]["reason"] == "CreateContainerConfigError"
    await node.create(CONFIG_MAPS, "scripts", data={"run": "#!/bin/sh\necho from the file"})
    await node.printed("a", "from the file")


async def test_a_projected_volume_has_files_and_a_token_that_is_bound_to_the_pod(node):
    await node.create(CONFIG_MAPS, "settings", data={"colour": "red\n"})
    token = {"audience": "reports", "path": "token"}
    sources = [{"configMap": {"name": "settings"}}, {"serviceAccountToken": token}]
    volumes = [{"name": "shared", "projected": {"sources": sources}}]
    container = shell("cat /shared/colour /shared/token", **SHARED)
    pod = await node.start("a", container, volumes=volumes)
    await node.ended("a")
    colour, token = node.lines["a"]
    claims = jwt.decode(token, options={"verify_signature": False})
    assert (colour, claims["aud"]) == ("red", ["reports"])
    assert claims["kubernetes.io"]["pod"]["uid"] == pod["metadata"]["uid"]


async def test_a_claim_carries_files_from_one_pod_to_the_next(node):
    volumes = [{"name": "shared", "persistentVolumeClaim": {"claimName": "data"}}]
    await node.start(
        "a", shell("echo kept > file", workingDir="/shared", **SHARED), volumes=volumes
    )
    await node.ended("a")
    await node.start("b", shell("cat /shared/file", **SHARED), volumes=volumes)
    await node.printed("b", "kept")


async def test_a_process_in_a_session_of_its_own_ends_with_its_container(node):
    script = (
        "import subprocess; print(subprocess.Popen(['sleep', '1000'], start_new_session=True).pid)"
    )
    await node.start("a", python(script))
    await node.ended("a")
    await node.start("b", shell(f"! kill -0 {int(node.lines['a'][0])}"))
    assert (await node.ended("b"))["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"command": None}, "has no command"),
        ({"command": ["no-such-program"]}, "'no-such-program' is not a program on this machine"),
        ({"workingDir": "/no/such/place"}, "workingDir /no/such/place is not a directory"),
        ({"readinessProbe": {"grpc": {"port": 80}}}, "has a readinessProbe over gRPC"),
        (SHARED, "mounts /shared without naming it"),
    ],
)
async def test_what_would_run_unfaithfully_is_refused_with_the_reason(node, fields, reason):
    await node.start("a", shell("echo started") | fields, volumes=VOLUMES)
    status = await node.status("a", lambda s: state(s)["waiting"]["reason"] == "Unsupported")
    assert reason in state(status)["waiting"]["message"]
    assert reason in node.refusals["a"]
    assert node.lines["a"] == []


async def test_a_pod_has_the_users_environment_under_its_own(node, client, monkeypatch):
    for name, value in {"MODE": "offline", "OWN": "user", "RANK": "5", "KUBECONFIG": "x"}.items():
        monkeypatch.setenv(name, value)
    script = 'echo "$MODE,$OWN,$RANK,$KUBECONFIG"; command -v python'
    container = shell(script, env=[{"name": "OWN", "value": "job"}])
    await node.start("a", container)
    submitted = {"MODE": "online", "RANK": "5", "PATH": "/usr/bin:/bin"}
    for name, text in {"b": json.dumps(submitted), "c": "[]"}.items():
        await node.create(SECRETS, name, stringData={ENVIRONMENT_KEY: text})
        meta = {"namespace": node.namespace, "annotations": {ENVIRONMENT_ANNOTATION: name}}
        spec = {"containers": [container], "restartPolicy": "Never"}
        await client.create(PODS, {"metadata": {"name": name, **meta}, "spec": spec})
    await node.ended("a")
    await node.ended("b")
    python = str(Path(sys.executable).with_name("python"))
    assert node.lines["a"] == ["offline,job,,", python]
    assert node.lines["b"] == ["online,job,,", python]
    await eventually(lambda: "a JSON object of strings" in node.refusals.get("c", ""))


async def test_a_claim_that_the_spec_never_names_is_explained_in_the_log(node, tmp_path):
    claim = {"name": "claim", "persistentVolumeClaim": {"claimName": "data"}}
    container = shell("true", volumeMounts=[{"name": "claim", "mountPath": "/data"}])
    await node.start("a", container, volumes=[claim])
    assert (await node.ended("a"))["phase"] == "Succeeded"
    (line,) = node.lines["a"]
    assert f"/data is the directory {tmp_path}/node/claims/{node.namespace}/data." in line
