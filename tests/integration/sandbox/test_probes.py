"""The sandbox's node runs probes as a kubelet does."""

from tests.integration.sandbox.containers import python, shell

QUICK = {"periodSeconds": 1, "timeoutSeconds": 30}
SERVER = """
import http.server, os, sys
os.chdir(sys.argv[1])
http.server.test(http.server.SimpleHTTPRequestHandler, port=8080, bind="0.0.0.0")
"""


def container(status):
    return status["containerStatuses"][0]


async def test_readiness_follows_the_startup_probe_and_then_its_own(node, tmp_path):
    server = python(
        SERVER,
        args=[str(tmp_path)],
        ports=[{"name": "web", "containerPort": 8080}],
        startupProbe={"tcpSocket": {"port": 8080}, "failureThreshold": 300, **QUICK},
        readinessProbe={
            "httpGet": {"port": "web", "path": "ready"},
            "failureThreshold": 1,
            **QUICK,
        },
    )
    await node.start("a", server)
    status = await node.status("a", lambda status: container(status)["started"])
    assert (status["phase"], container(status)["ready"]) == ("Running", False)
    (tmp_path / "ready").touch()
    await node.status("a", lambda status: container(status)["ready"])
    (tmp_path / "ready").unlink()
    await node.status("a", lambda status: not container(status)["ready"])


async def test_a_failed_liveness_probe_ends_the_container(node):
    probe = {"exec": {"command": ["test", "!", "-e", "/shared/stuck"]}, "failureThreshold": 1}
    stuck = shell(
        "touch /shared/stuck; exec sleep 1000",
        livenessProbe=probe | QUICK,
        volumeMounts=[{"name": "shared", "mountPath": "/shared"}],
    )
    await node.start("a", stuck, volumes=[{"name": "shared", "emptyDir": {}}])
    assert container(await node.ended("a"))["state"]["terminated"]["exitCode"] == 143
    assert node.lines["a"] == ["sandbox: the livenessProbe failed"]


async def test_containers_wait_for_a_sidecars_startup_probe(node, tmp_path):
    # The probe passes at its second try.
    script = f"cd {tmp_path}; [ -e tried ] && touch up || ! touch tried"
    probe = {"exec": {"command": ["sh", "-c", script]}, **QUICK}
    sidecar = shell("exec sleep 1000", "sidecar", restartPolicy="Always", startupProbe=probe)
    await node.start("a", shell(f"test -e {tmp_path}/up"), initContainers=[sidecar])
    assert (await node.ended("a"))["phase"] == "Succeeded"
