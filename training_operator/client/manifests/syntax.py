"""Parses YAML or JSON into trees that remember their lines, within fixed limits.

In JSON, every value has the line on which its document begins.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml

from training_operator.client.manifests.scalars import Scalar, key_text, resolve

MAX_BYTES = 4 * 2**20
"""The size limit of a file, and of its text once aliases are expanded.
etcd stores at most 1.5 MiB per object."""
MAX_VALUES = 200_000
"""The most values in a file once aliases are expanded. A large job has a hundredth of this."""
MAX_DEPTH = 100
"""Levels of nesting. A pod template inside a runtime reaches about 25."""

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_NO_BREAK = "a no-break space cannot indent YAML; use plain spaces"
_TAB = "a tab cannot indent YAML; use spaces"
_JSON_START = re.compile(r"\s*[{\[]")
_NOT_SPACE = re.compile(r"\S")
_PASTED = {
    "```": "remove the ``` lines around the text",
    r" *(//|/\*)": "JSON has no comments, and YAML's start with #",
    r"[ -]*[\w./-]+:\xa0": "a no-break space follows the colon; use a plain space",
}
_HINTS = {
    "mapping values are not allowed": "check the indentation, and quote a value that contains ': '",
    "could not find expected ':'": "write 'key: value', with a space after the colon",
    "expected ',' or": "a comma or a closing bracket is missing",
    "expected key": "check the indentation and the quotes",
    "expected '-' indicator": "check the indentation",
    "escape character": "use single quotes around text with backslashes",
    "hexdecimal number": "use single quotes around text with backslashes",
    "unexpected end of stream": "a closing quote is missing",
    "cannot start any token": "put the value in quotes",
    "alphabetic or numeric character": "put a value that starts with * or & in quotes",
}


class ParseError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    """A value, and the line of its key or, if it has none, its own."""

    line: int
    content: "Scalar | list[Node] | dict[str, Node]"

    def value(self) -> Any:
        """Plain data in which no part is shared, even where the text used an alias."""
        if isinstance(self.content, dict):
            return {key: node.value() for key, node in self.content.items()}
        if isinstance(self.content, list):
            return [node.value() for node in self.content]
        return self.content


def parse(text: str) -> list[Node]:
    """The documents of a YAML stream, or of a sequence of JSON values."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    # JSON is not quite YAML: it allows surrogate pairs, and one value after another.
    json_error = None
    try:
        return list(_json_documents(text))
    except json.JSONDecodeError as error:
        json_error = error
    except (ValueError, RecursionError):
        pass
    try:
        return _Composer(iter(yaml.parse(text, loader))).documents()
    except yaml.MarkedYAMLError as error:
        explained = _explain(error, text.split("\n"))
        if json_error and _JSON_START.match(text) and str(explained) == _TAB:
            raise ParseError(json_error.lineno, f"not valid JSON: {json_error.msg}") from None
        raise explained from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise ParseError(line, f"remove the control character U+{error.character:04X}") from None


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> ParseError:
    problem = error.problem or "not valid YAML"
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    # The parser reports these two errors on a later line than the one that causes them.
    late = "could not find expected" in problem or "unexpected end" in problem
    index = min(marks[-1 if late else 0].line, len(lines) - 1)
    if "nesting depth" in problem:  # Newer parsers, which read ahead, have a limit of their own.
        return ParseError(index + 1, _TOO_DEEP)
    if "\t" in lines[index][: len(lines[index]) - len(lines[index].lstrip(" \t-"))]:
        return ParseError(index + 1, _TAB)
    if lines[index].lstrip(" ").startswith("\xa0"):
        return ParseError(index + 1, _NO_BREAK)
    # Pasted text can parse as the start of a plain value, so the mistake may be on an earlier line.
    first = max(0, index - 2)
    for number, line in enumerate(lines[first : index + 1], first + 1):
        for pasted, advice in _PASTED.items():
            if re.match(pasted, line):
                return ParseError(number, advice)
    hints = [hint for symptom, hint in _HINTS.items() if symptom in problem]
    return ParseError(index + 1, "; ".join([problem, *hints[:1]]))


def _json_documents(text: str) -> Iterator[Node]:
    """Raises ValueError if the text is not JSON that kubectl takes. YAML's parser then says why."""
    number = partial(resolve, plain=True)
    decoder = json.JSONDecoder(
        object_pairs_hook=_unique, parse_int=number, parse_float=number, parse_constant=str
    )
    line, end = 1, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", end, start.start())
        value, end = decoder.raw_decode(text, start.start())
        if not isinstance(value, dict | list):
            raise ValueError("a document is an object or a list")
        yield _json_node(value, line, 1)
        line += text.count("\n", start.start(), end)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is there twice")
    return mapping


def _json_node(value: Any, line: int, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise ParseError(line, _TOO_DEEP)
    if isinstance(value, dict):
        return Node(line, {_whole(k): _json_node(v, line, depth + 1) for k, v in value.items()})
    if isinstance(value, list):
        return Node(line, [_json_node(item, line, depth + 1) for item in value])
    return Node(line, _whole(value) if isinstance(value, str) else value)


def _whole(text: str) -> str:
    """Replaces half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class _Anchor:
    """A node with an anchor, and the size that each alias of it adds."""

    node: Node
    values: int
    characters: int
    height: int


class _Composer:
    """Builds nodes from events. An alias counts toward the limits at its expanded size."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> list[Node]:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                documents.append(self._node(event, 1))
        return documents

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if not (anchor := self._anchors.get(event.anchor or "")):
                raise ParseError(
                    line,
                    f"*{event.anchor} needs a complete &{event.anchor} earlier in its document",
                )
            self._count(line, anchor.values, anchor.characters, depth + anchor.height)
            return Node(line, anchor.node.content)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(line, 1, len(getattr(event, "value", "")), depth)
        node = Node(line, self._content(event, line, depth))
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                node, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(deepest, self._deepest)
        return node

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise ParseError(line, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise ParseError(
                line,
                f"more than {MAX_VALUES:,} values or {MAX_BYTES // 2**20} MiB of text once aliases "
                "are expanded; use fewer aliases, or split the file",
            )

    def _content(self, event: Any, line: int, depth: int) -> Scalar | list[Node] | dict[str, Node]:
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._node(item, depth + 1) for item in self._until_end()]
        try:
            return resolve(event.value, plain=not event.style, tag=event.tag)
        except ValueError as error:
            raise ParseError(line, str(error)) from None

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        written: dict[str, int] = {}
        for event in self._until_end():
            key = self._node(event, depth)
            name, value = _key(key), self._node(next(self._events), depth)
            if name == "<<" and not getattr(event, "style", None):
                # kubectl merges in order: `<<` overrides the keys above it, unlike YAML's rule.
                entries |= _merged(value)
            elif name in written:
                raise ParseError(
                    key.line,
                    f"duplicate key {name!r}, first on line {written[name]}; "
                    + ("put --- between objects" if name == "apiVersion" else "keep only one"),
                )
            else:
                written[name] = key.line
                entries[name] = Node(key.line, value.content)
        return entries


def _key(node: Node) -> str:
    if isinstance(node.content, dict | list):
        raise ParseError(node.line, "a key must be text; fill in any {{ template }} first")
    try:
        name = key_text(node.content)
    except ValueError as error:
        raise ParseError(node.line, str(error)) from None
    if name.startswith("\xa0"):
        raise ParseError(node.line, _NO_BREAK)
    return name


def _merged(node: Node) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for source in reversed(node.content) if isinstance(node.content, list) else [node]:
        if not isinstance(source.content, dict):
            raise ParseError(node.line, "<< takes a mapping or a list of them, such as *name")
        entries |= source.content
    return entries
