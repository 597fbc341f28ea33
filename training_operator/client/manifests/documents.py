"""Reads Kubernetes objects from files as people save them."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from training_operator.client.errors import JobError
from training_operator.client.manifests.syntax import MAX_BYTES, Node, ParseError, parse
from training_operator.kube.objects import Json
from training_operator.model.defaults import check_defaults
from training_operator.schema.check import did_you_mean
from training_operator.schema.model import FieldError

MAX_REPORTED = 20
"""The most errors shown for one object. A longer list usually has a single cause."""


class ManifestError(JobError):
    """A file that cannot be used. Each line of the message starts with the file and the line."""


@dataclass(frozen=True)
class Document:
    """One object, and where it was written."""

    source: str
    node: Node
    object: Json

    def error(self, errors: Iterable[FieldError]) -> ManifestError:
        """Reports each error at the line of its field, or of the nearest one around it."""
        lines = [f"{self.source}:{_line(self.node, error.path)}: {error}" for error in errors]
        if len(lines) > MAX_REPORTED:
            lines[MAX_REPORTED:] = [f"and {len(lines) - MAX_REPORTED} more"]
        return ManifestError("\n".join(lines))


def read_documents(*paths: str | Path) -> list[Document]:
    """The objects in YAML or JSON files, or on standard input for the path `-`.

    Each file has at least one object. Each has an apiVersion, a kind, and a name or generateName.
    """
    return [document for path in paths for document in _read_file(path)]


def _read_file(path: str | Path) -> list[Document]:
    source, nodes = _read_nodes(path)
    documents = [document for node in nodes for document in _documents(source, node)]
    if not documents:
        raise ManifestError(f"{source}: holds no objects")
    return documents


def _read_nodes(path: str | Path) -> tuple[str, list[Node]]:
    """The file's name as errors give it, and its documents, whatever they hold."""
    source = "<stdin>" if str(path) == "-" else str(path)
    try:
        return source, parse(_decode(_read(path, source)))
    except ParseError as error:
        raise ManifestError(f"{source}:{error.line}: {error}") from None


def _read(path: str | Path, source: str) -> bytes:
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except IsADirectoryError:
        raise ManifestError(f"{source}: is a directory; name the files in it") from None
    except OSError as error:
        raise ManifestError(f"{source}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ManifestError(f"{source}: is larger than {MAX_BYTES // 2**20} MiB; split the file")
    return data


def _decode(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(error.encoding, "replace").count("\n") + 1
        problem = f"not valid {error.encoding.upper()}; save the file as UTF-8"
        raise ParseError(line, problem) from None
    # Files joined by `cat` keep their byte-order marks.
    return re.sub("(?m)^\ufeff+", "", re.sub(r"\r\n?", "\n", text))


def _documents(source: str, node: Node) -> Iterator[Document]:
    if node.content is None:
        return
    if isinstance(node.content, list):
        raise ManifestError(f"{source}:{node.line}: a bare list; put --- between the objects")
    if not isinstance(node.content, dict):
        raise ManifestError(f"{source}:{node.line}: expected an object, with a kind and metadata")
    kind, items = node.content.get("kind"), node.content.get("items")
    if kind and items and str(kind.content).endswith("List"):
        if not isinstance(items.content, list | None):
            raise ManifestError(
                f"{source}:{items.line}: items must be a list; start each with '- '"
            )
        for item in items.content or ():
            yield from _documents(source, item)
        return
    document = Document(source, node, node.value())
    if errors := list(_identity_errors(document.object)):
        raise document.error(errors)
    yield document


def _identity_errors(obj: Json) -> Iterator[FieldError]:
    yield from _needs_text(obj, "", "apiVersion")
    yield from _needs_text(obj, "", "kind")
    metadata = obj.get("metadata")
    if not isinstance(metadata, dict):
        yield _missing(obj, "", "metadata", "must be a mapping with a name indented under it")
        return
    yield from _needs_text(
        metadata, "metadata.", "generateName" if metadata.get("generateName") else "name"
    )
    if metadata.get("namespace") not in (None, ""):
        yield from _needs_text(metadata, "metadata.", "namespace")


def _needs_text(parent: Json, prefix: str, key: str) -> Iterator[FieldError]:
    if parent.get(key) in (None, ""):
        yield _missing(parent, prefix, key, "is required")
    elif not isinstance(parent[key], str):
        yield FieldError(prefix + key, "must be a string; put it in quotes")


def _missing(parent: Json, prefix: str, key: str, problem: str) -> FieldError:
    written = did_you_mean(key, parent.keys() - {"namespace", key})
    if written and key not in parent:
        return FieldError(prefix + written, f"unknown field; did you mean {key}?")
    return FieldError(prefix + key, problem)


def _line(node: Node, path: str) -> int:
    rest = re.sub(r"\[([^]]*)\]", r".\1", path) + "."
    while isinstance(node.content, dict | list):
        children = node.content
        if isinstance(children, list):
            children = {str(index): child for index, child in enumerate(children)}
        # A key, such as a label's, may itself contain dots.
        key = max((key for key in children if rest.startswith(f"{key}.")), key=len, default=None)
        if key is None:
            break
        node, rest = children[key], rest[len(key) + 1 :]
    return node.line


def read_job_defaults(path: str) -> Json:
    """Reads the file of `--job-defaults`."""
    source, nodes = _read_nodes(path)
    nodes = [node for node in nodes if node.content is not None]
    if not nodes:
        raise ManifestError(f"{source}: is empty; for no defaults, write 'defaults: {{}}'")
    if len(nodes) > 1:
        raise ManifestError(f"{source}:{nodes[1].line}: the defaults must be one document")
    if not isinstance(nodes[0].content, dict):
        message = "expected a mapping, with defaults or namespaces"
        raise ManifestError(f"{source}:{nodes[0].line}: {message}")
    document = Document(source, nodes[0], nodes[0].value())
    if errors := check_defaults(document.object):
        raise document.error(errors)
    return document.object
