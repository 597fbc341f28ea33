"""Reads YAML that a Go program wrote, and that users may have edited since."""

from typing import Any

import yaml

# Far deeper than any runtime, and shallow enough for every recursive reader.
_MAX_DEPTH = 64
# A runtime has some hundreds of keys and values. This many hold the event loop for about 0.1 s.
MAX_NODES = 10_000


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Go leaves some text unquoted that Python would read as a date or a special value."""


def _number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """Go reads `1:30` as text. Python would read a number in base 60, which can overflow."""
    if ":" in node.value:
        return node.value
    return yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


_Loader.add_constructor("tag:yaml.org,2002:int", _number)
_Loader.add_constructor("tag:yaml.org,2002:float", _number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)
_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_scalar)


def load_yaml(text: str) -> Any:
    """Raises ValueError, also for what Go never writes and could exhaust memory, stack or time."""
    depth = nodes = 0
    try:
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise ValueError("it has aliases, or is nested too deeply")
            if getattr(event, "tag", None):
                raise ValueError("it has YAML tags")
            nodes += isinstance(event, yaml.NodeEvent)
            if nodes > MAX_NODES:
                raise ValueError(f"as YAML it may have no more than {MAX_NODES:,} keys and values")
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
