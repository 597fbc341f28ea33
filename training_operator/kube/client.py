"""The Kubernetes API client.

Calls that return objects decode them `into` a type: plain dicts by default, or a projection. With
`metadata_only` the server sends nothing but metadata. `urgent` calls, such as lease renewals, skip
the rate limit and the cap on requests in flight. Time spent waiting for those two does not count
towards `timeout`.
"""

from __future__ import annotations

import asyncio
import builtins
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self
from urllib.parse import urlencode

import msgspec

from training_operator.kube.config import Config
from training_operator.kube.config.borrowed import borrow_config
from training_operator.kube.errors import NotFound, UnreadableAnswer
from training_operator.kube.exec import V4, V5, ExecProcess
from training_operator.kube.fairness import FairSemaphore
from training_operator.kube.http.decoding import decode
from training_operator.kube.http.paging import read_list
from training_operator.kube.http.throttle import Throttle
from training_operator.kube.http.transport import Params, Transport, split_lines
from training_operator.kube.models import Manifest, encode, with_plain_metadata
from training_operator.kube.objects import Json, Meta
from training_operator.kube.resources import PODS, Resource

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Json)

TIMEOUT_SECONDS = 65.0
"""Just above the API server's own limit, so that we get its error and not a bare time-out."""
CONNECT_SECONDS = 30.0
"""How long the server may take to accept a stream."""
IDLE_SECONDS = 70.0
"""A healthy watch gets a bookmark about once a minute."""
MAX_IN_FLIGHT = 32
"""Each request in flight holds a TLS connection of its own."""

JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}
_PLAIN: Any = dict


class Client:
    """A connection to one API server. Use it with `async with`, or `close` it.

    A `qps` above 0 limits the rate of requests, of which `burst` may go at once. Namespaces share
    the `max_in_flight` request slots fairly, and one that holds none gets a spare slot when all are
    taken. Every failure is a KubeError.

    `Client(load_config())` is the usual way to make one, and `client.config` is that `Config`.
    Calls return dicts, or the projection given as `into`. A body may leave out `apiVersion` and
    `kind`. A program that holds a client of `kubernetes` or kubernetes-asyncio can use it instead:

    ```python
    async def create_settings(api_client: kubernetes.client.ApiClient) -> None:
        models = kubernetes.client
        metadata = models.V1ObjectMeta(name="settings")
        settings = models.V1ConfigMap(metadata=metadata, data={"a": "b"})
        async with Client.from_kubernetes(api_client, namespace="web") as client:
            await client.create(Resource("", "v1", "ConfigMap", "configmaps"), settings)
    ```
    """

    def __init__(
        self,
        config: Config,
        *,
        qps: float = 0.0,
        burst: int = 0,
        max_in_flight: int = MAX_IN_FLIGHT,
    ) -> None:
        self.config = config
        self._transport = Transport(config)
        self.metrics = self._transport.metrics
        self._throttle = Throttle(qps, burst) if qps > 0 else None
        self._slots = FairSemaphore(max_in_flight)

    @classmethod
    def from_kubernetes(cls, source: object, *, namespace: str = "default") -> Self:
        """A client for the `ApiClient` or `Configuration` of `kubernetes` or `kubernetes-asyncio`.

        It takes over the server, TLS settings, proxy URL and `Impersonate-` headers, and has
        connections of its own. It asks `source` for the credentials every minute and after a 401,
        which runs the package's refresh hook. kubernetes-asyncio has no such hook for exec plugins:
        run its `config.refresh_token`, or use `load_config`. `namespace` is for manifests that name
        none.
        """
        return cls(borrow_config(source, namespace))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends every connection. The client cannot be used again."""
        await self._transport.close()

    async def get(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        subresource: str = "",
        into: type[T] = _PLAIN,
        metadata_only: bool = False,
        urgent: bool = False,
        timeout: float = TIMEOUT_SECONDS,
    ) -> T:
        """Reads one object, or raises NotFound."""
        path = _object_path(resource, namespace, name, subresource)
        accept = METADATA if metadata_only else JSON
        return _decode(
            await self.request("GET", path, accept=accept, urgent=urgent, timeout=timeout), into
        )

    async def list(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        label_selector: str = "",
        field_selector: str = "",
        into: type[T] = _PLAIN,
        metadata_only: bool = False,
    ) -> builtins.list[T]:
        """One consistent snapshot, read in pages. An unreadable object is logged and left out."""
        path, accept = resource.path(namespace), METADATA_LIST if metadata_only else JSON
        selectors = _non_empty(labelSelector=label_selector, fieldSelector=field_selector)

        async def fetch(paging: Params, max_bytes: int | None) -> bytes:
            params = {**selectors, **paging}
            return await self.request(
                "GET", path, params=params, accept=accept, max_bytes=max_bytes
            )

        return (await read_list(fetch, lambda item: decode(item, into), resource.kind)).objects

    async def create(
        self,
        resource: Resource,
        body: Manifest,
        *,
        dry_run: bool = False,
        strict: bool = False,
        into: type[T] = _PLAIN,
        metadata_only: bool = False,
        urgent: bool = False,
        timeout: float = TIMEOUT_SECONDS,
    ) -> T:
        """With `strict`, an unknown field is an error and not dropped."""
        body = with_plain_metadata(body)
        answer = await self.request(
            "POST",
            resource.path(self._namespace_of(body)),
            params=_write_options(strict, dry_run),
            body=_typed(resource, body),
            accept=METADATA if metadata_only else JSON,
            urgent=urgent,
            timeout=timeout,
        )
        return _decode(answer, into)

    async def replace(
        self,
        resource: Resource,
        body: Manifest,
        *,
        subresource: str = "",
        strict: bool = False,
        into: type[T] = _PLAIN,
        metadata_only: bool = False,
        urgent: bool = False,
        timeout: float = TIMEOUT_SECONDS,
    ) -> T:
        """Raises Conflict if the body's resourceVersion is not the current one."""
        body = with_plain_metadata(body)
        answer = await self.request(
            "PUT",
            _object_path(resource, self._namespace_of(body), body["metadata"]["name"], subresource),
            params=_write_options(strict),
            body=_typed(resource, body),
            accept=METADATA if metadata_only else JSON,
            urgent=urgent,
            timeout=timeout,
        )
        return _decode(answer, into)

    async def replace_status(
        self,
        resource: Resource,
        meta: Meta,
        status: object,
        *,
        strict: bool = False,
        into: type[T] = _PLAIN,
        metadata_only: bool = False,
    ) -> T:
        """Stores a whole status. Raises Conflict if the object has changed since `meta`."""
        metadata = {
            "name": meta.name,
            "namespace": meta.namespace,
            "uid": meta.uid,
            "resourceVersion": meta.resource_version,
        }
        return await self.replace(
            resource,
            {"metadata": metadata, "status": status},
            subresource="status",
            strict=strict,
            into=into,
            metadata_only=metadata_only,
        )

    async def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Manifest | builtins.list[Json],
        *,
        type: Literal["merge", "json", "strategic", "apply"] = "merge",
        subresource: str = "",
        manager: str = "training-operator",
        strict: bool = False,
        into: builtins.type[T] = _PLAIN,
        metadata_only: bool = False,
    ) -> T:
        """Patches an object, or with `subresource="status"` its status.

        `type` is merge, json, strategic or apply. An apply patch needs `manager`, and takes over
        the fields it sets from any other manager.
        """
        if type == "apply" and not isinstance(patch, builtins.list | bytes):
            body = with_plain_metadata(patch)
            metadata = {"name": name} | body.get("metadata", {})
            patch = _typed(resource, body) | {"metadata": metadata}
        params = _non_empty(fieldManager=manager, force="true" if type == "apply" else "")
        answer = await self.request(
            "PATCH",
            _object_path(resource, namespace, name, subresource),
            params=params | _write_options(strict),
            body=patch,
            content_type=_PATCH_TYPES[type],
            accept=METADATA if metadata_only else JSON,
        )
        return _decode(answer, into)

    async def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        uid: str = "",
        resource_version: str = "",
        grace_seconds: int | None = None,
        propagation: str = "Background",
    ) -> None:
        """Raises Conflict if the object has another `uid` or `resource_version`."""
        options = {
            "preconditions": _non_empty(uid=uid, resourceVersion=resource_version),
            "gracePeriodSeconds": grace_seconds,
            "propagationPolicy": propagation,
        }
        path = _object_path(resource, namespace, name)
        await self.request("DELETE", path, body=options, accept=METADATA)

    async def serves(self, resource: Resource, *, timeout: float = TIMEOUT_SECONDS) -> bool:
        """Whether the server has this resource, in this version. Needs no permission on it."""
        try:
            group = _decode(await self.request("GET", resource.group_path, timeout=timeout), dict)
        except NotFound:
            return False
        return any(served["name"] == resource.plural for served in group.get("resources") or ())

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Params | None = None,
        body: Any = None,
        content_type: str = JSON,
        accept: str = JSON,
        urgent: bool = False,
        timeout: float = TIMEOUT_SECONDS,
        max_bytes: int | None = None,
    ) -> bytes:
        """Any call. The path is already escaped; a body other than bytes is sent as JSON.

        With `max_bytes`, an answer that is any longer raises a KubeError.
        """
        headers = {"Accept": accept}
        if body is not None:
            headers["Content-Type"] = content_type
            if not isinstance(body, bytes):
                body = encode(body)
        limit = math.inf if max_bytes is None else max_bytes
        send = partial(self._transport.send, method, path, params, headers, body, timeout, limit)
        if urgent:
            return (await send())[1]
        namespace = path.partition("/namespaces/")[2].partition("/")[0]
        await self._slots.acquire(namespace)
        try:
            # The rate limit serves callers in order, so only those that hold a slot queue for it.
            if self._throttle:
                self.metrics.throttled(method, await self._throttle.wait())
            return (await send())[1]
        finally:
            self._slots.release(namespace)

    @asynccontextmanager
    async def stream(
        self,
        path: str,
        *,
        params: Params | None = None,
        accept: str = JSON,
        idle_timeout: float | None = IDLE_SECONDS,
        total_timeout: float | None = None,
        as_lines: bool = True,
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """A watch or a log, as whole lines of any length, without their line feeds.

        It never waits behind other requests. A cut or a timeout raises Unreachable, and a last line
        that was not finished is dropped. Without `as_lines`, the bytes are given as they arrive.
        """
        idle, total = idle_timeout or math.inf, total_timeout or math.inf
        deadline, to_accept = asyncio.get_running_loop().time() + total, min(idle, total)
        response, _ = await self._transport.send(
            "GET",
            path,
            params,
            {"Accept": accept},
            None,
            min(to_accept, CONNECT_SECONDS),
            stream=True,
        )
        try:
            chunks = self._transport.chunks(response, idle, deadline)
            yield split_lines(chunks) if as_lines else chunks
        finally:
            response.release()

    @asynccontextmanager
    async def exec(
        self,
        namespace: str,
        pod: str,
        container: str,
        command: Sequence[str],
        *,
        stdin: bool = False,
        tty: bool = False,
    ) -> AsyncIterator[ExecProcess]:
        """Runs a command in a container, with no shell around it. Needs `get` and `create` on
        `pods/exec`. It never waits behind other requests."""
        streams = {"stdin": stdin, "stdout": True, "stderr": not tty, "tty": tty}
        params = {name: "true" for name, wanted in streams.items() if wanted}
        query = urlencode(params | {"container": container, "command": command}, doseq=True)
        path = _object_path(PODS, namespace, pod, "exec")
        async with (
            self._transport.websocket(path, query, (V5, V4), CONNECT_SECONDS) as socket,
            aclosing(ExecProcess(socket)) as process,
        ):
            yield process

    def _namespace_of(self, body: Json) -> str:
        return body.get("metadata", {}).get("namespace") or self.config.namespace


def _object_path(resource: Resource, namespace: str, name: str, subresource: str = "") -> str:
    if not name:
        # The path would be the collection's, and a DELETE would empty it.
        raise ValueError(f"the name of a {resource.kind} cannot be empty")
    return resource.path(namespace, name, subresource)


def _typed(resource: Resource, body: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind} | body


def _non_empty(**values: str) -> Json:
    return {name: value for name, value in values.items() if value}


def _write_options(strict: bool, dry_run: bool = False) -> Json:
    return _non_empty(dryRun="All" if dry_run else "", fieldValidation="Strict" if strict else "")


def _decode(data: bytes | msgspec.Raw, into: type[T]) -> T:
    try:
        return decode(data, into)
    except msgspec.DecodeError as error:
        raise UnreadableAnswer(f"cannot read the API server's answer: {error}") from None
