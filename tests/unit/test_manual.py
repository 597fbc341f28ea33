"""The manual's links lead somewhere, and its manifests and code work."""

import re
from collections import Counter
from pathlib import Path

import pytest

import training_operator.testing
from training_operator import Framework, MLPolicy, Role, TrainNodes
from training_operator.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    broken, listed = [], set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page == PAGES[0]:
                listed.add(target)
    assert broken == []
    assert set(PAGES[1:]) - listed == set()


PODS_OF_FIRST_MANIFEST = {
    "README.md": 4,
    "docs/agent.md": 3,
    "docs/kinds.md": 4,
    "docs/mpi.md": 2,
    "docs/progress.md": 1,
    "docs/recovery.md": 8,
    "docs/scheduling.md": 4,
}


@pytest.mark.parametrize(("page", "pods"), PODS_OF_FIRST_MANIFEST.items())
def test_the_manifest_renders(page, pods, tmp_path, capsys):
    (file := tmp_path / "job.yaml").write_text(blocks(page, "yaml")[0])
    assert main(["render", str(file)]) == 0
    assert capsys.readouterr().out.count("\nkind: Pod\n") == pods


def test_the_plugin_in_the_readme_renders_the_dask_example(tmp_path, capsys):
    (file := tmp_path / "readme_kind.py").write_text(*blocks("README.md", "python"))
    assert main(["render", "--plugin", str(file), str(ROOT / "examples/dask/job.yaml")]) == 0
    assert re.search(r"tcp://\S+-scheduler-0:8786", capsys.readouterr().out)


def test_the_python_reference_has_an_entry_for_each_exported_name():
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/python.md").read_text(), re.MULTILINE)
    assert sorted(entries) == sorted(
        [*training_operator.__all__, *training_operator.testing.__all__]
    )


@pytest.mark.parametrize("cls", [Framework, MLPolicy, Role, TrainNodes])
def test_the_python_reference_lists_all_that_a_plugin_can_use(cls):
    page = (ROOT / "docs/python.md").read_text()
    entry = re.search(rf"^### {cls.__name__}\n(.*?)^##", page, re.MULTILINE | re.DOTALL)[1]
    members = {name for name in {*vars(cls), *cls.__annotations__} if not name.startswith("_")}
    assert set(re.findall(r"^- `(\w+)", entry, re.MULTILINE)) == members
