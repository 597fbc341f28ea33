import contextlib
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import read_manifests
from training_operator.client.manifests.documents import ManifestError, read_documents
from training_operator.client.manifests.syntax import MAX_BYTES, ParseError, parse
from training_operator.schema.model import FieldError

HEAD = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\n"
TEXT = HEAD + "note: |\n  é😀\n  two\n"
OBJECT = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "note": "é😀\ntwo\n"}
LIST = {"apiVersion": "v1", "kind": "List", "items": [OBJECT, OBJECT]}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1},' * 9}]\n" for i in range(1, 30))
TOWER = "a0: &a0 x\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 200))


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "job.yaml").write_bytes(data)
        return "job.yaml"

    return save


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_encodings_and_line_ends_change_nothing(saved, mark, newline, encoding):
    assert read_manifests(saved((mark + TEXT.replace("\n", newline)).encode(encoding))) == [OBJECT]


@pytest.mark.parametrize(
    "text",
    [
        f"# comment\n---\n{TEXT}---\n---\n# nothing\n--- # next\n{TEXT}...\n",
        f"\ufeff{TEXT}\ufeff---\n{TEXT}",
        json.dumps(LIST, indent="\t"),
        json.dumps(OBJECT) + json.dumps(OBJECT, ensure_ascii=False),
        f"{json.dumps(OBJECT, ensure_ascii=False)}\n---\n{TEXT}",
    ],
)
def test_several_objects_come_in_any_form(saved, text):
    assert read_manifests(saved(text)) == [OBJECT, OBJECT]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    assert read_manifests("-") == [OBJECT]


def test_changing_an_alias_leaves_its_anchor_alone(saved):
    [obj] = read_manifests(saved(HEAD + "a: &shared {list: [1]}\nb: *shared\n"))
    obj["b"]["list"].append(2)
    assert obj["a"] == {"list": [1]}


MISTAKES = {
    "duplicate": (HEAD + "  name: b\n", ":5: duplicate key 'name', first on line 4"),
    "duplicate in JSON": ('{"a": 1,\n"a": 2}', ":2: duplicate key 'a'"),
    "in a second JSON document": (json.dumps(OBJECT) + '\n\n{"a": 1}', ":3: apiVersion: is req"),
    "JSON just too deep": ("[" * 101 + "]" * 101, ":1: nested more than 100"),
    "no comma in JSON with tabs": ('{\n\t"a": 1\n\t"b": 2\n}', ":3: not valid JSON: Expecting ','"),
    "no separator": (HEAD + HEAD, ":5: .*put --- between"),
    "tab": (HEAD + "spec:\n\ta: 1\n", ":6: a tab cannot indent"),
    "tab after a value": (HEAD + "\tb: 1\n", ":5: a tab cannot indent"),
    "no-break space": (HEAD + "spec:\n\xa0\xa0a: 1\n", ":6: a no-break space"),
    "indentation": (HEAD + "   b: 1\n", ":5: .*check the indentation"),
    "colon": (HEAD + "  b:1\n  c: 2\n", ":5: .*space after the colon"),
    "quote": (HEAD + 'a: "b\nc: d\n', ":5: .*closing quote"),
    "template": (HEAD + "a: {{ .Values.a }}\n", ":5: .*template"),
    "unknown alias": (HEAD + "a: *b\n", r":5: \*b needs"),
    "cycle": (HEAD + "a: &a [*a]\n", r":5: \*a needs"),
    "merge": (HEAD + "<<: 1\n", ":5: << takes a mapping"),
    "infinity": (HEAD + "a: .inf\n", ":5: JSON has no number"),
    "control": (HEAD + "a: \x1b\n", r":5: .*U\+001B"),
    "latin-1": (HEAD.encode() + b"a: \xe9\n", ":5: not valid UTF-8"),
    "empty": ("# nothing\n", ": holds no objects"),
    "prose": ("hello\n", ":1: expected an object"),
    "bare list": ("- a: 1\n", ":1: a bare list"),
    "misspelt": (HEAD.replace("kind", "Kind"), ":2: Kind: unknown field; did you mean kind"),
    "numeric name": (HEAD.replace(": a", ": 12"), ":4: metadata.name: must be a string"),
    "large": ("#" * (MAX_BYTES + 1), ": is larger than 4 MiB"),
    "deep YAML": ("a: " + "[" * 100_000, ":1: nested more than 100"),
    "deep JSON": ('{"a":' * 100_000 + "1" + "}" * 100_000, ":1: nested more than 100"),
    "deep aliases": (TOWER, ":100: nested more than 100"),
    "alias bomb": (BOMB, ":7: more than 200,000 values"),
    "text bomb": (f"a: &a {'x' * 2**20}\nb: [*a, *a, *a, *a]\n", ":2: .*4 MiB of text"),
}


@pytest.mark.parametrize(("content", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_reported_with_its_line_and_fix(saved, content, message):
    with pytest.raises(ManifestError, match=rf"^job\.yaml{message}"):
        read_manifests(saved(content))


def test_a_path_that_is_no_file_is_named(tmp_path):
    with pytest.raises(ManifestError, match="absent: No such file"):
        read_manifests(tmp_path / "absent")
    with pytest.raises(ManifestError, match="is a directory"):
        read_manifests(tmp_path)


@pytest.mark.parametrize(
    ("path", "line"),
    [("spec.a.b/c", 7), ("spec[list][1].x", 10), ("spec.list[1].absent", 10), ("absent", 1)],
)
def test_a_field_is_traced_to_its_line(saved, path, line):
    text = HEAD + "spec:\n  a: 1\n  a.b/c: 2\n  list:\n  - x: 1\n  - x: 2\n"
    [document] = read_documents(saved(text))
    assert str(document.error([FieldError(path, "wrong")])) == f"job.yaml:{line}: {path}: wrong"


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(JSON_VALUES, st.booleans())
def test_json_is_read_exactly(value, escaped):
    [node] = parse(json.dumps([value], ensure_ascii=escaped, indent=1))
    assert node.value() == [value]


PIECES = [
    *"{}[],\"'\t\n\\#|>?%\0\x85\u2028",
    "- ",
    ": ",
    "a",
    "1",
    "&a ",
    "*a",
    "<<",
    "!!int ",
    "---",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_read_or_refused_without_a_crash(text):
    with contextlib.suppress(ParseError):
        assert json.dumps([node.value() for node in parse(text)], allow_nan=False)
