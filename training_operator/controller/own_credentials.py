"""Keeps a job in the manager's namespace from using the manager's service account and Secrets."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from training_operator.schema.model import FieldError

_ACCOUNT_FIELDS = ("serviceAccountName", "serviceAccount")


@dataclass(frozen=True)
class OwnCredentials:
    namespace: str = ""
    service_accounts: Collection[str] = ()
    secrets: Collection[str] = ()

    def uses(self, namespace: str, manifest: object) -> list[FieldError]:
        """Each field that names one of them, in a job, a runtime or a child of a job."""
        is_home = self.namespace and namespace == self.namespace
        return list(self._search(manifest, "", "")) if is_home else []

    def _search(self, value: object, path: str, field: str) -> Iterator[FieldError]:
        """A plugin's objects can have any shape, so a reference is known by its field's name.

        Kubernetes writes one as `secretName: NAME`, or as `secretKeyRef: {name: NAME}`.
        """
        if isinstance(value, dict):
            for key, inner in value.items():
                inner_path = f"{path}.{key}" if path else key
                yield from self._search(inner, inner_path, field if key == "name" else key)
        elif isinstance(value, list | tuple):
            for index, inner in enumerate(value):
                yield from self._search(inner, f"{path}[{index}]", field)
        elif field in _ACCOUNT_FIELDS and isinstance(value, str) and value in self.service_accounts:
            yield FieldError(path, f"{value} is the manager's service account; use another")
        elif "secret" in field.lower() and isinstance(value, str) and value in self.secrets:
            yield FieldError(path, f"{value} is the manager's Secret, which no job may read")


NO_CREDENTIALS = OwnCredentials()
