"""Pods of the sandbox have addresses and names of their own, on loopback."""

import pytest

from tests.integration.sandbox.containers import python, shell
from training_operator.kube.resources import SERVICES
from training_operator.sandbox.node import network

SERVER = """
    import socket
    server = socket.create_server({arguments})
    print(server.getsockname()[0])
    print("listening")
    while True:
        with server.accept()[0] as peer:
            peer.sendall(f"{{socket.gethostname()}} sees {{peer.getpeername()[0]}}".encode())
"""
CLIENT = """
    import socket, sys
    for name in sys.argv[1:]:
        print(socket.create_connection((name, 2345)).recv(99).decode().replace("::ffff:", ""))
"""
ANY_IPV4 = "('0.0.0.0', 2345)"
ANY_IPV6 = "('::', 2345), family=socket.AF_INET6, dualstack_ipv6=True"


async def headless(node, name, **selector):
    await node.create(SERVICES, name, spec={"clusterIP": "None", "selector": selector})


async def test_pods_share_a_port_number_and_are_reached_by_every_spelling_of_their_names(
    node, namespace
):
    await headless(node, "first", role="a")
    await headless(node, "group", role="b")
    await node.start("a", python(SERVER.format(arguments=ANY_IPV4)), labels={"role": "a"})
    server = python(SERVER.format(arguments=ANY_IPV6))
    await node.start("b", server, labels={"role": "b"}, hostname="second", subdomain="group")
    for name in "ab":
        await node.printed(name, "listening")
        ip = (await node.status(name, bool))["podIP"]
        assert node.lines[name][0].removeprefix("::ffff:") == ip

    suffixes = ("", f".{namespace}", f".{namespace}.svc", f".{namespace}.svc.cluster.local")
    names = [base + suffix for base in ("first", "second.group") for suffix in suffixes]
    await node.start("client", python(CLIENT, args=names))
    ip = (await node.ended("client"))["podIP"]
    assert node.lines["client"] == [f"a sees {ip}"] * 4 + [f"second sees {ip}"] * 4


async def test_localhost_and_the_host_name_are_the_pods_own(node):
    script = """
        import socket
        server = socket.create_server(("127.0.0.1", 2345))
        for name in ("localhost", socket.gethostname(), socket.getfqdn()):
            print(name, socket.create_connection((name, 2345)).getpeername()[0])
        unbound = socket.socket()
        unbound.listen()
        print(unbound.getsockname()[0])
    """
    await node.start("a", python(script))
    ip = (await node.ended("a"))["podIP"]
    assert node.lines["a"] == [f"localhost {ip}", f"a {ip}", f"a {ip}", ip]


async def test_nslookup_fails_until_the_name_has_a_pod(node):
    await headless(node, "late", role="late")
    await node.start("a", shell("until nslookup late; do echo not yet; sleep 0.1; done"))
    await node.printed("a", "not yet")
    await node.start("b", shell("true"), labels={"role": "late"})
    await node.ended("a")
    assert node.lines["a"][-1].split() == [(await node.ended("b"))["podIP"], "late"]


def test_a_library_that_cannot_be_built_is_reported_with_the_compilers_words(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gcc").write_text("#!/bin/sh\necho no headers >&2; exit 1")
    (tmp_path / "bin/gcc").chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(network, "environment", lambda name, specs: tmp_path)
    with pytest.raises(network.SandboxError, match=r"cannot compile .*no headers"):
        network.network_tools()
