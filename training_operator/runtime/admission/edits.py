"""Turns a defaulter's edits of a typed model into a JSON patch of the whole object. No I/O.

Guarantees:
- Only what the handler changed is written. A field that the model does not declare stays, and so
  does the spelling of a value. A field that only has the model's default stays unset.
- An item of a list keeps its undeclared fields when it is edited or moved. If that cannot be done
  without guessing which item is which, AmbiguousEdit is raised.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Struct

from training_operator.kube.models import encode
from training_operator.kube.objects import Json


class AmbiguousEdit(Exception):
    """A list was rebuilt in such a way that its items cannot be recognised."""


class _Origin(NamedTuple):
    """A part of the object before the handler ran."""

    typed: Any = UNSET
    sent: Any = UNSET
    """The same part of the request. UNSET if `typed` is a default of the model."""

    def items(self) -> list["_Origin"]:
        if not isinstance(self.typed, list | tuple):
            return []
        sent = self.sent if isinstance(self.sent, list) else _plain(self.typed)
        return [_Origin(*pair) for pair in zip(self.typed, sent, strict=False)]

    def parts(self) -> dict[str, "_Origin"]:
        sent = _members(self.sent)
        return {k: _Origin(v, sent.get(k, UNSET)) for k, v in _members(self.typed).items()}


class Edits:
    """Make it before the handler runs, with the copy of the object that the handler gets."""

    def __init__(self, given: object, text: msgspec.Raw, model: type[Any]) -> None:
        self._root = _Origin(msgspec.json.decode(text, type=model), msgspec.json.decode(text))
        # By the id of each struct in `given`. Holding the struct keeps its id from being reused.
        self._origins: dict[int, tuple[Struct, _Origin]] = {}
        self._remember(given, self._root)

    def patch(self, edited: object) -> list[Json]:
        return list(_differences(self._root.sent, self._merged(edited, self._root, ""), ""))

    def _remember(self, given: object, origin: _Origin) -> None:
        if isinstance(given, Struct):
            self._origins[id(given)] = given, origin
        elif origin.typed == origin.sent:
            return  # Plain JSON holds no struct.
        if isinstance(given, list | tuple):
            for item, its_origin in zip(given, origin.items(), strict=True):
                self._remember(item, its_origin)
        parts = origin.parts()
        for key, value in _members(given).items():
            self._remember(value, parts[key])

    def _merged(self, value: Any, origin: _Origin, path: str) -> Any:
        """The JSON for `value`, with all that the model does not declare of `origin`."""
        if id(value) in self._origins:
            origin = self._origins[id(value)][1]
        if origin.sent is not UNSET and _same(value, origin.typed):
            return origin.sent
        if isinstance(value, list | tuple):
            origins = self._origins_of_items(value, origin.items(), path)
            return [self._merged(v, origins[i], f"{path}[{i}]") for i, v in enumerate(value)]
        if not isinstance(value, Struct | dict):
            # Dataclasses and the like are compared as the JSON that they stand for.
            value = _plain(value)
            if not isinstance(value, dict):
                return value
            origin = _Origin(None if origin.typed is UNSET else _plain(origin.typed), origin.sent)
        if isinstance(value, Struct) and not _same_model(value, origin.typed):
            return self._new_struct(value, path)
        return self._merged_members(value, origin, path)

    def _merged_members(self, value: Struct | Json, origin: _Origin, path: str) -> Json:
        merged, before, after = dict(_members(origin.sent)), origin.parts(), _members(value)
        for key in before.keys() - after.keys():
            merged.pop(key, None)
        for key, member in after.items():
            if key in before and _same(member, before[key].typed):
                continue
            if member is UNSET or (member is None and isinstance(value, Struct)):
                merged.pop(key, None)
            else:
                merged[key] = self._merged(member, before.get(key, _Origin()), f"{path}.{key}")
        return merged

    def _new_struct(self, value: Struct, path: str) -> Json:
        members = _members(value)
        return {
            key: self._merged(members.get(key, written), _Origin(), f"{path}.{key}")
            for key, written in _plain(value).items()
            if written is not None
        }

    def _origins_of_items(self, new: Sequence[Any], old: list[_Origin], path: str) -> list[_Origin]:
        """Recognises an item by its identity, its value, its name, or else its place."""
        if all(each.typed == each.sent for each in old):
            return [_Origin()] * len(new)  # Nothing is undeclared, so nothing can get lost.
        found = {i: self._origins[id(v)][1] for i, v in enumerate(new) if id(v) in self._origins}
        taken = {id(each.typed) for each in found.values()}
        left = {i: each for i, each in enumerate(old) if id(each.typed) not in taken}
        for key in (encode, _name):
            groups: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
            for index, each in left.items():
                groups[key(each.typed)][0].append(index)
            for index, item in enumerate(new):
                if index not in found:
                    groups[key(item)][1].append(index)
            for name, (was, now) in groups.items():
                before, after = [left[i] for i in was], [new[i] for i in now]
                in_order = was == now if name is None else len(was) == len(now)
                if in_order and not _look_reordered(before, after):
                    found |= {i: left.pop(j) for i, j in zip(now, was, strict=True)}
                elif key is _name and now and any(map(_has_undeclared_fields, before)):
                    raise AmbiguousEdit(
                        f"cannot tell which item of {path[1:]} is which, and their undeclared "
                        "fields could get lost: edit the items in place, or declare their `name`"
                    )
        return [found.get(index, _Origin()) for index in range(len(new))]


def _look_reordered(before: Sequence[_Origin], after: Sequence[Any]) -> bool:
    """Whether a field that an item had now holds what it held in another item."""
    held = {(k, encode(v)) for each in before for k, v in _members(each.sent).items()}
    return any(
        key in sent and _plain(value) != sent[key] and (key, encode(value)) in held
        for each, item in zip(before, after, strict=True)
        for sent in [_members(each.sent)]
        for key, value in _members(item).items()
        if value is not UNSET
    )


def _has_undeclared_fields(origin: _Origin) -> bool:
    parts = origin.parts()
    inner = [*parts.values(), *origin.items()]
    return bool(_members(origin.sent).keys() - parts) or any(map(_has_undeclared_fields, inner))


def _members(value: object) -> Json:
    """The fields of a struct or the entries of a mapping, by their names in JSON."""
    if isinstance(value, Struct):
        return dict(
            zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        )
    if isinstance(value, dict):
        return {k if type(k) is str else str(_plain(k)): v for k, v in value.items()}
    return {}


def _name(item: object) -> str | None:
    name = _members(item).get("name")
    return name if isinstance(name, str) and name else None


def _same(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _same_model(value: Struct, other: object) -> bool:
    """False for another member of a tagged union, which shares no fields with this one."""
    return isinstance(other, Struct) and value.__struct_config__.tag == other.__struct_config__.tag


def _plain(value: object) -> Any:
    return msgspec.json.decode(encode(value))


def _differences(old: Any, new: Any, pointer: str) -> Iterator[Json]:
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from _differences(old[key], new[key], inner)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(pair[0], pair[1], f"{pointer}/{index}")
    elif not _same(old, new):
        yield {"op": "replace", "path": pointer, "value": new}
