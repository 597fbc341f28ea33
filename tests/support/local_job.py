"""One job's real processes under the real agent, report server and planner, with no control plane.

The objects are in a DryRun, and the sandbox runs the pods. Each pod has a node of its own.
Nothing here needs a download or root.
"""

import asyncio
import json
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from training_operator.agent.reporting import StatusEndpoint
from training_operator.agent.server.app import status_app
from training_operator.agent.server.connections import serve_untrusted
from training_operator.agent.server.mailbox import Mailbox
from training_operator.controller.caches import ListCache
from training_operator.controller.dry_run import DEFAULT_GRACE_SECONDS, DryRun
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.certificates import issue, new_authority
from training_operator.kube.http.tls import load_key_pair
from training_operator.kube.objects import without_nulls
from training_operator.kube.resources import PODS
from training_operator.kube.templates import copy
from training_operator.model.snapshot import Snapshot, StoredJob
from training_operator.sandbox.node import network
from training_operator.sandbox.node.pod import Pod
from training_operator.sandbox.ports import reserved_port

# For a pod, 127.0.0.1 is the pod itself.
_HOST = "127.0.0.2"
_ISSUER = "https://local-job"


def node_of(pod_name):
    return f"node-of-{pod_name}"


class _Pod(Pod):
    def kill(self):
        """Ends it with no grace period."""
        self.delete(0)
        for container in (*self._init, *self._main):
            container.kill()


class LocalJob:
    """`late` has the seconds by which a pod's reports and statuses are delayed, by its name."""

    leading = True

    def __init__(self, framework, manifest, machine, late=None, wrap=lambda pod, command: command):
        """`wrap` gives the command that starts a pod's main container, the agent included."""
        self.log = []
        """Each line of output, with its pod's name."""
        self.statuses = []
        """Each status that the planner has written, after its time."""
        self._framework, self._manifest, self._machine = framework, manifest, machine
        self._late, self._wrap = late or {}, wrap
        self._mailbox, self._changed = Mailbox(), asyncio.Event()
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._world, self._pods, self._addresses = None, {}, network.addresses()
        self._pods_by_token, self._heard = {}, set()

    @property
    def status(self):
        return self._world.status

    @property
    def events(self):
        return self._world.recorded_events

    @property
    def verdict(self):
        """`Succeeded` or `Failed`, or `Stuck` for a job that has not ended."""
        held = {c["type"] for c in self.status.get("conditions", ()) if c["status"] == "True"}
        return next(iter(held & {"Succeeded", "Failed"}), "Stuck")

    async def run(self):
        """Returns when the job has ended. Then, or on cancellation, its processes are killed."""
        authority = new_authority("ca", timedelta(days=1))
        pair = issue(authority, "server", hosts=[_HOST])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_key_pair(tls, pair.certificate_pem, pair.key_pem)
        with reserved_port(_HOST) as port:
            endpoint = StatusEndpoint(f"https://{_HOST}:{port}", authority.certificate_pem.decode)
            kind = FrameworkKind(self._framework, None, endpoint)
            self._world = DryRun(kind, self._manifest, datetime.now(UTC), keep_tombstones=False)
            app = status_app(self, [self])
            app.middlewares.append(self._delay)
            async with (
                serve_untrusted(app, f"{_HOST}:{port}", tls),
                asyncio.TaskGroup() as tasks,
            ):
                await self._operate(tasks)
                self._late = {}
                for pod in self._pods.values():
                    pod.kill()

    async def _operate(self, tasks):
        world, started = self._world, self._world.now
        while self.verdict == "Stuck":
            self._changed.clear()
            world.now = datetime.now(UTC)
            snapshot = Snapshot(StoredJob.from_json(world.job), world.now, world.caches)
            plan = world.kind.plan(snapshot, self._mailbox.inbox(started))
            if world.apply(plan):
                self._changed.set()
            if plan.status is not None:
                self.statuses.append((time.time(), copy(world.status)))
            if plan.directives:
                self._mailbox.publish(plan.directives)
            self._follow_pods(tasks)
            await asyncio.sleep(self._mailbox.pause)
            seconds = plan.wake_at and (plan.wake_at - datetime.now(UTC)).total_seconds()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)

    def _stored(self, kind):
        return [obj for obj in self._world.objects.values() if obj["kind"] == kind]

    def _follow_pods(self, tasks):
        stored = {obj["metadata"]["uid"]: obj for obj in self._stored("Pod")}
        for uid, obj in stored.items():
            if uid not in self._pods:
                obj["spec"]["nodeName"] = node_of(obj["metadata"]["name"])
                pod = _Pod(
                    self, self._machine, self, self._with_defaults(obj), next(self._addresses)
                )
                self._pods[uid] = pod
                tasks.create_task(pod.run())
        members = [network.PodAddress(pod.ip, pod.manifest) for pod in self._pods.values()]
        records = list(network.records(members[::-1], self._stored("Service")))
        for uid, pod in self._pods.items():
            hosts = network.hosts_file(network.PodAddress(pod.ip, pod.manifest), records)
            self._machine.write_hosts(pod.manifest, hosts)
            meta = stored[uid]["metadata"] if uid in stored else {"deletionGracePeriodSeconds": 0}
            if (grace := meta.get("deletionGracePeriodSeconds")) is not None:
                pod.delete(grace)

    def _with_defaults(self, obj):
        """The pod as an API server would have stored it."""
        pod = copy(obj)
        spec = pod["spec"]
        spec.setdefault("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
        for container in (*spec.get("initContainers", ()), *spec["containers"]):
            container.setdefault("terminationMessagePath", "/dev/termination-log")
            container.setdefault("terminationMessagePolicy", "File")
        for volume in spec.get("volumes", ()):
            for source in volume.keys() & {"configMap", "projected", "secret"}:
                volume[source].setdefault("defaultMode", 0o644)
        main = spec["containers"][0]
        main["command"] = self._wrap(pod["metadata"]["name"], main["command"])
        return pod

    @web.middleware
    async def _delay(self, request, handler):
        name = self._pods_by_token[request.headers["Authorization"].split()[1]]
        await request.read()
        # A pod's first report is never late, so that all pods start together.
        await asyncio.sleep(self._late.get(name, 0) if name in self._heard else 0)
        self._heard.add(name)
        return await handler(request)

    # What the report server asks of a job's controller.

    @property
    def resource(self):
        return self._world.kind.resource

    @property
    def jobs(self):
        return ListCache([StoredJob.from_json(self._world.job)], True)

    def has_pod(self, job, name, uid):
        return any(pod["metadata"]["uid"] == uid for pod in self._stored("Pod"))

    def mailbox(self, job):
        return self._mailbox

    def wake(self, job):
        self._changed.set()

    # What the sandbox's pods tell their observer.

    def output(self, pod, container, line):
        self.log.append((pod["metadata"]["name"], line))

    def refused(self, pod, reason):
        raise AssertionError(f"{pod['metadata']['name']} cannot run: {reason}")

    # What the sandbox's pods and the report server ask of their client.

    async def get(self, resource, namespace, name):
        return self._world.objects[resource.kind, name]

    async def patch(self, resource, namespace, name, patch, **options):
        status = copy(patch["status"])
        if resource != PODS:
            self._world.job["status"] |= without_nulls(status)
            return
        if status["phase"] in ("Succeeded", "Failed"):
            await asyncio.sleep(self._late.get(name, 0))
        if self.has_pod(None, name, patch["metadata"]["uid"]):
            self._world.objects["Pod", name]["status"] = status
            self._changed.set()

    async def delete(self, resource, namespace, name, uid, **options):
        if self.has_pod(None, name, uid):
            self._world.finish_deletion(self._world.objects["Pod", name])
        self._mailbox.forget(uid)
        self._changed.set()

    async def request(self, method, path, body=None, **options):
        match path.rpartition("/")[2]:
            case "binding":
                return b"{}"
            case "token":
                return json.dumps({"status": {"token": self._token(body["spec"])}}).encode()
            case "openid-configuration":
                return json.dumps({"issuer": _ISSUER}).encode()
            case "jwks":
                key = jwt.algorithms.ECAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
                return json.dumps({"keys": [key]}).encode()
        raise NotImplementedError(path)

    def _token(self, spec):
        pod = spec["boundObjectRef"]
        bearer = {"namespace": self._manifest["metadata"]["namespace"], "pod": pod}
        claims = {"iss": _ISSUER, "aud": spec["audiences"], "exp": time.time() + 3600}
        token = jwt.encode(claims | {"kubernetes.io": bearer}, self._key, "ES256")
        self._pods_by_token[token] = pod["name"]
        return token
