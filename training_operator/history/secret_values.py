"""Reads the Secrets that a pod names, to mask their values in what is copied from the pod."""

from base64 import b64decode
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from training_operator.agent.protocol import TERMINATION_PREFIX
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import SECRETS
from training_operator.model.passwords import MAX_FILE_BYTES, mask_secrets, names_by_value
from training_operator.model.pod_secrets import SecretUse
from training_operator.model.pods import Pod, Terminated

# With these reasons the program never ran, and the message is the container runtime's.
_NEVER_RAN = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")


class SecretValues:
    """Reads each Secret once. It holds their values, so it must not outlive one piece of work."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._data: dict[str, dict[str, str]] = {}
        self._absent: set[str] = set()
        self._refused: set[str] = set()

    async def names(self, uses: Iterable[SecretUse]) -> dict[str, str]:
        """The values that can be read, as `mask_secrets` takes them."""
        found = []
        for use in uses:
            if use.secret not in self._data:
                self._data[use.secret] = await self._read(use.secret)
            data = self._data[use.secret]
            found += [(use.variable or key, data[key]) for key in data if use.key in ("", key)]
        return names_by_value(found)

    def unread(self, uses: Iterable[SecretUse]) -> list[str]:
        """The Secrets whose values `names` had to leave out."""
        return [
            use.secret
            for use in uses
            if use.secret in self._refused or (use.secret in self._absent and not use.optional)
        ]

    async def _read(self, name: str) -> dict[str, str]:
        texts = {}
        try:
            secret: Json = await self._client.get(SECRETS, self._namespace, name)
        except NotFound:
            self._absent.add(name)
        except Forbidden:
            self._refused.add(name)
        else:
            for key, encoded in (secret.get("data") or {}).items():
                if len(value := b64decode(encoded or "")) <= MAX_FILE_BYTES:
                    with suppress(UnicodeDecodeError):
                        texts[key] = value.decode()
        return texts


def has_new_messages(pods: Iterable[Pod], masked: Mapping[str, Mapping[str, str]]) -> bool:
    return any(_new_ends(pod, masked.get(pod.metadata.uid, {})) for pod in pods)


async def mask_messages(
    values: SecretValues, pods: Collection[Pod], known: Mapping[str, Mapping[str, str]]
) -> dict[str, dict[str, str]]:
    """The next `Snapshot.masked_messages`. What the pods no longer hold is dropped."""
    result = {}
    for pod in pods:
        meta, before = pod.metadata, known.get(pod.metadata.uid, {})
        masked = {end.message: before[end.message] for end in pod.ends() if end.message in before}
        for end in _new_ends(pod, before):
            names = await values.names(pod.spec.secrets)
            if (unread := values.unread(pod.spec.secrets)) and end.reason not in _NEVER_RAN:
                masked[end.message] = (
                    f"its message is withheld, since the operator cannot read Secret {unread[0]} "
                    f"to mask it: see `kubectl describe pod {meta.name} -n {meta.namespace}` "
                    "or `training-operator logs`"
                )
            else:
                masked[end.message] = mask_secrets(end.message, names)
        if masked:
            result[meta.uid] = masked
    return result


def _new_ends(pod: Pod, masked: Mapping[str, str]) -> list[Terminated]:
    """The agent has masked the messages that it wrote."""
    return [
        end
        for end in pod.ends()
        if end.message.strip()
        and end.message not in masked
        and not end.message.startswith(TERMINATION_PREFIX)
    ]
