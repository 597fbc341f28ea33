"""A real Kubernetes control plane on loopback, run without privileges."""

import asyncio
import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from training_operator.kube.models import Manifest, to_json
from training_operator.kube.objects import Json
from training_operator.kube.resources import CRDS
from training_operator.sandbox import credentials, supervisor
from training_operator.sandbox.binaries import kubernetes_bin
from training_operator.sandbox.errors import SandboxError
from training_operator.sandbox.ports import LOOPBACK, reserved_port

# A start takes about three seconds on an idle machine, and far longer on a busy one.
START_TIMEOUT = 240
POLL_INTERVAL = 0.05
WATCH_INTERVAL = 1
# With their default garbage collection, the programs use far more processor time as they start.
GO_TUNING = {"GOGC": "300", "GOMEMLIMIT": "1GiB"}
# Without etcd's notices, the API server's cache of an idle resource never catches up. They take
# most of an idle control plane's processor time, so they come only as often as kubeadm sets.
PROGRESS_INTERVAL = "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL"

CONTROLLERS = (
    "clusterrole-aggregation",
    "garbagecollector",
    "job",
    "namespace",
    "pvc-protection",
    "resourcequota",
    "serviceaccount",
    "serviceaccount-token",
)


class ControlPlane:
    """etcd, kube-apiserver and kube-controller-manager, with their data and logs in `directory`.

    Every port asks for credentials, and RBAC is on. There is no scheduler and no kubelet.
    The programs get `environment`, and inherit no variable. `crds` are installed as it starts,
    which is quicker than `install_crds` afterwards.
    """

    def __init__(
        self,
        directory: str | Path,
        *,
        controller_manager: bool = True,
        api_server_flags: Sequence[str] = (),
        environment: Mapping[str, str] = GO_TUNING,
        crds: Iterable[Manifest] = (),
    ) -> None:
        self.directory = Path(directory).absolute()
        self.kubeconfig = self.directory / "kubeconfig"
        """The path of the administrator's kubeconfig."""
        self.certificate = self.directory / "server.crt"
        self.key = self.directory / "server.key"
        self._controller_manager = controller_manager
        self._api_server_flags = api_server_flags
        self._environment = {PROGRESS_INTERVAL: "5s", **environment}
        self._crds = crds
        self._token = secrets.token_urlsafe(32)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._bin = self._install()
        with contextlib.ExitStack() as stack:
            self.port, self._etcd_port, peer_port = (
                stack.enter_context(reserved_port()) for _ in range(3)
            )
            self.server = _url(self.port)
            self._write_credentials()
            for program in ("etcd", "kube-apiserver", "kube-controller-manager"):
                stack.callback(self._stop, program)
            self._start_etcd(peer_port)
            self._launch_api_server()
            if crds := list(self._crds):
                # The API server idles for a second before it writes its default roles and
                # priority classes. CRDs need neither, so they go in meanwhile.
                self._wait_for("/readyz/poststarthook/crd-informer-synced")
                self._apply_crds(crds)
            self._wait_until_ready()
            if self._controller_manager:
                self.restart_controller_manager()
                self._wait_for("/api/v1/namespaces/default/serviceaccounts/default")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def kubectl(self, *args: str, input: str | None = None) -> str:
        """Runs kubectl as the administrator. A failure raises SandboxError with its message."""
        cache = self.directory / "kubectl-cache"
        return self._run(
            "kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", *args, input=input
        )

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with the rights of an existing service account."""
        token = self.kubectl("create", "token", service_account, "-n", namespace, "--duration=24h")
        path = self.directory / f"kubeconfig_{namespace}_{service_account}"
        return credentials.write_kubeconfig(
            path, self.server, self.certificate, token.strip(), namespace
        )

    def install_crds(self, crds: Iterable[Manifest]) -> None:
        """Applies the CRDs and waits until they are served and the garbage collector knows them."""
        self._apply_crds(crds)
        if self._controller_manager:
            # Without a restart, the garbage collector looks for new kinds only every 30 seconds.
            self.restart_controller_manager()

    def _apply_crds(self, crds: Iterable[Manifest]) -> None:
        kind: Json = {"apiVersion": CRDS.api_version, "kind": CRDS.kind}
        items = [kind | to_json(crd) for crd in crds]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        flags = ("--server-side", "--force-conflicts", "--validate=false")
        self.kubectl("apply", *flags, "-f", "-", input=manifest)
        for spec in (crd["spec"] for crd in items):
            for version in spec["versions"]:
                if version["served"]:
                    group, plural = (
                        f"/apis/{spec['group']}/{version['name']}",
                        spec["names"]["plural"],
                    )
                    self._wait_for(group, containing=f'"{plural}"')

    async def watch(self) -> None:
        """Runs until one of the programs exits, and then raises SandboxError."""
        while True:
            self._require_running()
            await asyncio.sleep(WATCH_INTERVAL)

    def stop_api_server(self) -> None:
        self._stop("kube-apiserver")

    def start_api_server(self) -> None:
        self._launch_api_server()
        self._wait_until_ready()

    def _launch_api_server(self) -> None:
        # This admission plugin needs default service accounts, which the controller manager makes.
        disabled = "" if self._controller_manager else "ServiceAccount"
        self._start(
            "kube-apiserver",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--etcd-servers={_url(self._etcd_port)}",
            "--etcd-cafile=etcd.crt",
            "--etcd-certfile=etcd.crt",
            "--etcd-keyfile=etcd.key",
            f"--kubelet-client-certificate={self.certificate}",
            f"--kubelet-client-key={self.key}",
            "--anonymous-auth=false",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.server}",
            f"--service-account-jwks-uri={self.server}/openid/v1/jwks",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged=true",
            "--profiling=false",
            # The sandbox's node takes exec streams as WebSockets, and does not speak SPDY.
            "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
            f"--disable-admission-plugins={disabled}",
            *self._api_server_flags,
        )

    def _wait_until_ready(self) -> None:
        self._wait_for("/readyz")
        self._wait_for("/api/v1/namespaces/default")

    def restart_api_server(self) -> None:
        """Kills the API server, and returns when a new one is ready on the same port."""
        self.stop_api_server()
        self.start_api_server()

    def restart_controller_manager(self) -> None:
        self._stop("kube-controller-manager")
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--service-account-private-key-file=accounts.key",
            f"--controllers={','.join(CONTROLLERS)}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        )

    @property
    def etcdctl(self) -> list[str]:
        """The etcdctl command line for this etcd. Append a subcommand."""
        return [
            str(self._bin / "etcdctl"),
            f"--endpoints={_url(self._etcd_port)}",
            f"--cacert={self.directory / 'etcd.crt'}",
            f"--cert={self.directory / 'etcd.crt'}",
            f"--key={self.directory / 'etcd.key'}",
            f"--dial-timeout={START_TIMEOUT}s",
            f"--command-timeout={START_TIMEOUT}s",
        ]

    def compact(self) -> None:
        """Forgets history, so that older resource versions and continue tokens get 410 Gone.

        The API server keeps history of its own, and so is restarted.
        """
        self.stop_api_server()
        # Write first, so that even the newest revision that a client has seen is compacted.
        written = json.loads(
            self._run(*self.etcdctl, "put", "compacted", "yes", "--write-out=json")
        )
        self._run(*self.etcdctl, "compact", str(written["header"]["revision"]))
        self.start_api_server()

    def _install(self) -> Path:
        """Makes the programs available, and returns their directory."""
        return kubernetes_bin()

    def _write_credentials(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        credentials.write_certificate(self.directory, "server")
        credentials.write_certificate(self.directory, "etcd")
        credentials.write_signing_key(self.directory / "accounts.key")
        administrator = f"{self._token},admin,admin,system:masters\n"
        credentials.write_private(self.directory / "tokens.csv", administrator.encode())
        credentials.write_kubeconfig(self.kubeconfig, self.server, self.certificate, self._token)

    def _start_etcd(self, peer_port: int) -> None:
        tls = ("cert-file=etcd.crt", "key-file=etcd.key", "trusted-ca-file=etcd.crt")
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_url(self._etcd_port)}",
            f"--advertise-client-urls={_url(self._etcd_port)}",
            f"--listen-peer-urls={_url(peer_port)}",
            f"--initial-advertise-peer-urls={_url(peer_port)}",
            f"--initial-cluster=default={_url(peer_port)}",
            *(f"--{side}{flag}" for side in ("", "peer-") for flag in (*tls, "client-cert-auth")),
            "--unsafe-no-fsync",
            # Even a single member waits for an election before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )
        # The API server would back off for a second if it found the port closed.
        deadline = time.monotonic() + START_TIMEOUT
        while b"ready to serve" not in self._log("etcd").read_bytes():
            self._pause(deadline, "etcd")

    def _log(self, program: str) -> Path:
        return self.directory / f"{program}.log"

    def _start(self, program: str, *flags: str) -> None:
        with self._log(program).open("ab") as log:
            self._processes[program] = process = subprocess.Popen(
                supervisor.COMMAND,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                bufsize=0,
                start_new_session=True,
            )
        assert process.stdin
        # Nothing is inherited, which keeps the user's proxy and ETCD_* settings out.
        process.stdin.write(
            supervisor.encode_command([str(self._bin / program), *flags], self._environment)
        )

    def _stop(self, program: str) -> None:
        if process := self._processes.pop(program, None):
            process.communicate()

    def _run(self, program: str, *args: str, input: str | None = None) -> str:
        result = subprocess.run(
            [self._bin / program, *args], input=input or "", capture_output=True, text=True
        )
        if result.returncode:
            raise SandboxError(f"{program} failed: {(result.stderr or result.stdout).strip()}")
        return result.stdout

    def _wait_for(self, path: str, containing: str = "") -> None:
        context = ssl.create_default_context(cafile=self.certificate)
        deadline = time.monotonic() + START_TIMEOUT
        while True:
            connection = http.client.HTTPSConnection(
                LOOPBACK, self.port, context=context, timeout=START_TIMEOUT
            )
            with contextlib.closing(connection), contextlib.suppress(OSError):
                connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
                response = connection.getresponse()
                if response.status == 200 and containing.encode() in response.read():
                    return
            self._pause(deadline, path)

    def _require_running(self) -> None:
        for program in self._exited():
            tail = self._log(program).read_text(errors="replace").splitlines()[-10:]
            raise SandboxError("\n".join([f"{program} exited. Its log ends:", *tail]))

    def _exited(self) -> list[str]:
        return [name for name, process in self._processes.items() if process.poll() is not None]

    def _pause(self, deadline: float, awaited: str) -> None:
        self._require_running()
        if time.monotonic() > deadline:
            raise SandboxError(f"the control plane did not serve {awaited} in {START_TIMEOUT} s")
        time.sleep(POLL_INTERVAL)


def _url(port: int) -> str:
    return f"https://{LOOPBACK}:{port}"
