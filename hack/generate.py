"""Writes every generated file. Run it with `make generate`.

To generate another file, add a function to `GENERATORS`. A test then keeps the file fresh.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from hack.api_reference import api_reference
from hack.chart import chart_data, values_schema
from hack.cli_reference import cli_reference
from hack.dashboard import dashboard
from hack.deployment import KEEP, deployment_manifests
from hack.images import all_images
from hack.python_reference import python_reference
from hack.staged import staged_manifests
from hack.troubleshooting import troubleshooting
from training_operator.client.manifests.output import to_yaml
from training_operator.kube.objects import Json
from training_operator.operator import Settings, job_kinds

ROOT = Path(__file__).parent.parent
NOTICE = "Written by `make generate`. Do not edit."
WHOLLY_GENERATED = ("crds",)
"""Directories in which any other file is left over from an earlier run."""

Files = Iterator[tuple[str, str]]
"""Each path from the project's root, with its text."""


def yaml_file(*objects: Json) -> str:
    return f"# {NOTICE}\n{to_yaml(objects)}"


def all_crds() -> list[Json]:
    return [crd for kind in job_kinds(Settings()) for crd in kind.crds()]


def crd_files() -> Files:
    crds = {f"{crd['metadata']['name']}.yaml": crd for crd in all_crds()}
    for name, crd in crds.items():
        yield f"crds/{name}", yaml_file(crd)
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    contents = {"resources": sorted(crds), "commonAnnotations": KEEP}
    yield "crds/kustomization.yaml", yaml_file(head | contents)


def reference_pages() -> Files:
    yield "docs/cli.md", f"<!-- {NOTICE} -->\n{cli_reference()}"
    yield "docs/api.md", f"<!-- {NOTICE} -->\n{api_reference(all_crds())}"
    yield "docs/python.md", f"<!-- {NOTICE} -->\n{python_reference()}"
    yield "docs/troubleshooting.md", f"<!-- {NOTICE} -->\n{troubleshooting()}"


def deploy_files() -> Files:
    for path, objects in (deployment_manifests() | staged_manifests()).items():
        yield f"deploy/{path}", yaml_file(*objects)
    yield "deploy/components/monitoring/training-operator.json", dashboard()
    yield "deploy/images.txt", "".join(f"{image}\n" for image in all_images())
    yield "deploy/chart/files/generated.yaml", yaml_file(chart_data())
    yield "deploy/chart/values.schema.json", json.dumps(values_schema(), indent=2) + "\n"


def argocd_files() -> Files:
    """A merge patch for the ConfigMap argocd-cm."""
    script = (ROOT / "deploy/argocd/health.lua").read_text(encoding="utf-8")
    jobs = (kind.resource for kind in job_kinds(Settings()))
    checks = {f"resource.customizations.health.{job.group}_{job.kind}": script for job in jobs}
    yield "deploy/argocd/argocd-cm.yaml", yaml_file({"data": checks})


GENERATORS: list[Callable[[], Files]] = [crd_files, reference_pages, deploy_files, argocd_files]


def stale_files(root: Path = ROOT) -> dict[Path, str | None]:
    """The text that each out-of-date file should have: None if it should not exist."""
    wanted = {root / path: text for generator in GENERATORS for path, text in generator()}
    present = [path for name in WHOLLY_GENERATED for path in (root / name).glob("*")]
    return {path: None for path in present if path not in wanted} | {
        path: text
        for path, text in wanted.items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }


def generate(root: Path = ROOT) -> None:
    for path, text in stale_files(root).items():
        print("removed" if text is None else "wrote", path.relative_to(root))
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    generate()
