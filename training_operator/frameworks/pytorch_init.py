"""The init container with which a PyTorch worker waits for its master's name to resolve."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from training_operator.frameworks.api.definition import PluginError
from training_operator.kube.objects import Json

INIT_CONTAINER = "init-pytorch"

_PLACEHOLDER = re.compile(r"\{\{\s*\.(MasterAddr|InitContainerImage|MaxTries)\s*\}\}")
_HOST = "the-master-of-the-job.invalid"
"""Stands for the master's host name in the template, and is replaced for each job."""


@dataclass(frozen=True)
class InitContainer:
    """How PyTorch workers wait for their master."""

    image: str = "docker.io/library/alpine:3.24.3"
    max_tries: int = 100
    template_file: str | Path | None = None
    """If it exists: a YAML list of containers to use instead, in which `{{.MasterAddr}}`,
    `{{.InitContainerImage}}` and `{{.MaxTries}}` are filled in."""

    def load(self) -> Callable[[str], list[Json]]:
        """A function from the master's host name to fresh containers. Raises PluginError."""
        exists = self.template_file is not None and Path(self.template_file).is_file()
        containers = msgspec.json.encode(self._from_file() if exists else [self._default()])
        # The host name is a validated DNS label, so it needs no escaping in JSON or in the shell.
        return lambda host: list(
            msgspec.json.decode(containers.replace(_HOST.encode(), host.encode()))
        )

    def _default(self) -> Json:
        # Newer BusyBox exits with an error if any search domain lacks the name, so read the output.
        script = (
            f"tries={self.max_tries:d}; "
            f"until nslookup {_HOST} | grep ^Name: || getent hosts {_HOST}; do "
            'tries=$((tries - 1)); [ "$tries" -gt 0 ] || '
            f"{{ echo {_HOST} did not resolve; exit 1; }}; "
            "sleep 2; done"
        )
        return {
            "name": INIT_CONTAINER,
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", script],
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    def _from_file(self) -> list[Json]:
        values = {"MasterAddr": _HOST, "InitContainerImage": self.image, "MaxTries": self.max_tries}
        try:
            text = Path(self.template_file or "").read_text(encoding="utf-8-sig")
            text = _PLACEHOLDER.sub(lambda found: str(values[found[1]]), text)
            if unknown := re.search(r"\{\{.*?\}\}", text):
                raise ValueError(f"{unknown[0]} is not one of {', '.join(values)}")
            containers = msgspec.yaml.decode(text, type=list[Json] | None) or []
            if not all(isinstance(container.get("name"), str) for container in containers):
                raise ValueError("every container needs a name")
            return containers
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise PluginError(f"init container template {self.template_file}: {error}") from None
