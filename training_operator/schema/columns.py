"""The printer columns that a model's fields ask for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from training_operator.kube.objects import Json
from training_operator.schema.openapi import SchemaError, openapi_schema

_PRINTABLE = ("string", "integer", "number", "boolean")


@dataclass(frozen=True)
class Column:
    """Has `kubectl get` print a field, as in `url: Annotated[str, Column("URL")]`.

    It goes on a top-level field of a spec or a status. A value that is not written prints as a
    blank.
    """

    heading: str
    wide: bool = False
    """Prints it only with `-o wide`."""


def with_columns_of(model: type, path: str, columns: Sequence[Json]) -> list[Json]:
    """`columns`, and then one for each Column on a field of the model, which is found at `path`."""
    found = list(columns)
    for field in msgspec.structs.fields(model) if issubclass(model, msgspec.Struct) else ():
        for column in _columns_in(field.type):
            where = f"{model.__name__}.{field.name}"
            node = openapi_schema(model)["properties"][field.encode_name]
            if node.get("type") not in _PRINTABLE:
                raise SchemaError(f"{where}: a column shows text, a number, a boolean or a time")
            # kubectl prints headings in upper case, and always begins with the name.
            if column.heading.upper() in ("NAME", *(each["name"].upper() for each in found)):
                raise SchemaError(f"{where}: there is a column {column.heading} already")
            entry = {
                "name": column.heading,
                "type": "date" if node.get("format") == "date-time" else node["type"],
                "jsonPath": f"{path}.{field.encode_name}",
            }
            found.append(entry | ({"priority": 1} if column.wide else {}))
    return found


def _columns_in(hint: Any) -> Iterator[Column]:
    """Finds them in `Annotated[str | None, ...]` and in `Annotated[str, ...] | None`."""
    yield from (each for each in getattr(hint, "__metadata__", ()) if isinstance(each, Column))
    for argument in getattr(hint, "__args__", ()):
        yield from _columns_in(argument)
