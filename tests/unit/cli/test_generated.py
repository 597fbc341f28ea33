"""Generated files say what the models say."""

import json
import re

from hack.generate import ROOT, all_crds, generate, stale_files
from tests.support.commands import command
from training_operator.plugins.loading import BUILT_IN_KINDS

# Client-side apply keeps the whole object in an annotation, and annotations have 256 KiB in all.
ANNOTATION_LIMIT = 256 * 1024


def test_no_generated_file_is_stale():
    assert [str(path) for path in stale_files()] == [], "run `make generate`"


def test_generating_repairs_edits_and_removes_leftovers(tmp_path, monkeypatch):
    wanted = {"crds/edited.yaml": "a", "docs/new.md": "b"}
    monkeypatch.setattr("hack.generate.GENERATORS", [wanted.items])
    (tmp_path / "crds").mkdir()
    for name in ("edited.yaml", "leftover.yaml"):
        (tmp_path / "crds" / name).write_text("old")
    generate(tmp_path)
    written = {str(p.relative_to(tmp_path)): p.read_text() for p in tmp_path.glob("*/*")}
    assert written == wanted


def test_every_crd_leaves_room_for_client_side_apply():
    for crd in all_crds():
        assert len(json.dumps(crd, separators=(",", ":"))) < 0.9 * ANNOTATION_LIMIT


def test_plugins_are_kept_from_exactly_the_built_in_kinds():
    assert sorted(BUILT_IN_KINDS) == sorted(crd["spec"]["names"]["kind"] for crd in all_crds())


def test_the_reference_describes_every_field_and_its_links_resolve():
    page = (ROOT / "docs/api.md").read_text()
    assert re.findall(r"(?m)^\| (`\w+`) \|.*\|  \|$", page) == []
    assert "| `imagePullSecrets` | list of `{name}` |" in page
    titles = re.findall(r"(?m)^## (.*)", page)
    anchors = {re.sub(r"[^\w ]", "", title).lower().replace(" ", "-") for title in titles}
    assert set(re.findall(r"\(#(.*?)\)", page)) == anchors and len(anchors) == len(titles)


def test_the_reference_gives_one_lower_limit_where_the_operator_is_stricter_than_the_schema():
    page = (ROOT / "docs/api.md").read_text()
    rows = re.findall(r"(?m)^\| `(?:min|max)Replicas` .* pods that train.*", page)
    assert [re.findall(r"at least (\d+)", row) for row in rows] == [["1"], ["1"]]


def test_the_examples_of_the_command_reference_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/cli.md").read_text()
    examples = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    lines = re.findall(r"(?m)^training-operator (.*)", examples)
    assert len(lines) == 6
    for line in lines:
        result = command(*line.split())
        assert result.status == 0 and result.out.startswith("---\n"), result.err
