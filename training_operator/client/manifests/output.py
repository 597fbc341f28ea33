"""Writes objects as YAML that kubectl reads back unchanged."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from training_operator.client.manifests.scalars import resolve
from training_operator.kube.objects import Json

_Base: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_UNFOLDED = 2**30


class _Dumper(_Base):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, _style(text))

    def represent_items(self, items: list[Any]) -> Any:
        """A list of numbers, such as exit codes, takes one line."""
        numbers = all(isinstance(item, int) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=numbers)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


@lru_cache(4096)
def _style(text: str) -> str | None:
    if "\n" in text:
        return "|"
    # PyYAML would leave `y` and `1e3` bare, which kubectl takes for a boolean and a number.
    try:
        return None if isinstance(resolve(text, plain=True), str) else "'"
    except ValueError:
        return "'"


def to_yaml(objects: Iterable[Json]) -> str:
    """One document for each object, with the fields in their order."""
    return "".join(
        yaml.dump(
            msgspec.to_builtins(obj),
            Dumper=_Dumper,
            explicit_start=True,
            sort_keys=False,
            width=_UNFOLDED,
        )
        for obj in objects
    )
