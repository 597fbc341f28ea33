"""Are the CRDs there, as new as this release, and safe from another project's uninstall?"""

from collections.abc import AsyncIterator, Iterator

from training_operator.client.install.findings import Finding, Target
from training_operator.kube.client import Client
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import CRDS
from training_operator.model.waiting import some
from training_operator.schema.crd import JOB_CATEGORY

_HELM_KEEP = "helm.sh/resource-policy"
# Every release has had this field in each kind of job, and no other operator has it.
_OUR_FIELD = "status.ledger"
_MARKS = {
    # The label or annotation that shows an owner, and the annotation that stops it from deleting.
    "meta.helm.sh/release-name": ("Helm release", f"{_HELM_KEEP}=keep"),
    "argocd.argoproj.io/tracking-id": (
        "Argo CD application",
        "argocd.argoproj.io/sync-options=Prune=false,Delete=false",
    ),
    "kustomize.toolkit.fluxcd.io/name": (
        "Flux Kustomization",
        "kustomize.toolkit.fluxcd.io/prune=disabled",
    ),
}


async def installed_crd(client: Client, name: str) -> Json | None:
    try:
        return await client.get(CRDS, "", name)
    except NotFound:
        return None


async def check_crds(target: Target) -> AsyncIterator[Finding]:
    for wanted in (crd for kind in target.kinds for crd in kind.crds()):
        name = wanted["metadata"]["name"]
        apply = (
            f"Apply it: training-operator crds --kind {_owner(target, name)} "
            "| kubectl apply --server-side --force-conflicts -f -"
        )
        if (found := await installed_crd(target.client, name)) is None:
            yield Finding("warning", f"{name} is not installed", apply)
            continue
        for finding in (*_compare(found, wanted, apply), *_owners(found)):
            yield finding


def _owner(target: Target, crd: str) -> str:
    resources = ((k, r) for k in target.kinds for r in (k.resource, *k.runtime_resources))
    return next(kind.resource.kind for kind, resource in resources if resource.name == crd)


def _compare(found: Json, wanted: Json, apply: str) -> Iterator[Finding]:
    name, has, needs = found["metadata"]["name"], _fields(found), _fields(wanted)
    stored = mapping_at(found, "status").get("storedVersions") or ()
    if unknown := [version for version in stored if version not in needs]:
        yield Finding(
            "error",
            f"{name} has stored objects as {some(unknown)}, which this release does not serve",
            "With the operator that made them, store them in a version that both serve, and take "
            "the old one out of the CRD's status.storedVersions.",
        )
    lacking = [f"version {version}" for version in needs if version not in has]
    lacking += _only_in(needs, has)
    ours = JOB_CATEGORY in found["spec"]["names"].get("categories", ())
    if lacking:
        origin = "an older release" if ours else "another operator or an older release"
        # A server-side apply of another operator's CRD replaces the schema and keeps the category.
        if ours and _has_our_field(needs) and not _has_our_field(has):
            origin = "another operator, whose schema has replaced this one's"
        since = found["metadata"]["creationTimestamp"][:10]
        problem = f"{name}, installed on {since}, is from {origin}: it lacks {some(lacking)}"
        yield Finding("warning", problem, apply)
    elif ours and (extra := _only_in(has, needs)):
        yield Finding(
            "warning",
            f"{name} is from a newer release: applying this one's would drop {some(extra)}",
            "Install that newer release, or keep its CRD.",
        )


def _has_our_field(fields: dict[str, set[str]]) -> bool:
    return any(_OUR_FIELD in paths for paths in fields.values())


def _only_in(one: dict[str, set[str]], other: dict[str, set[str]]) -> list[str]:
    """The outermost fields that only `one` has, in the versions that both serve, shortest first."""
    paths = {
        path for version in one.keys() & other.keys() for path in one[version] - other[version]
    }
    outermost = (path for path in paths if path.rpartition(".")[0] not in paths)
    return sorted(outermost, key=lambda path: (path.count("."), path))


def _fields(crd: Json) -> dict[str, set[str]]:
    """The dotted path of each field, by served version."""
    served = (version for version in crd["spec"]["versions"] if version["served"])
    return {v["name"]: set(_paths(mapping_at(v, "schema", "openAPIV3Schema"), "")) for v in served}


def _paths(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in mapping_at(schema, "properties").items():
        yield prefix + name
        yield from _paths(field, f"{prefix}{name}.")
    for key in ("items", "additionalProperties"):
        if inner := mapping_at(schema, key):
            yield from _paths(inner, prefix)


def _owners(crd: Json) -> Iterator[Finding]:
    meta = crd["metadata"]
    marks = mapping_at(meta, "labels") | mapping_at(meta, "annotations")
    # An uninstall reads the annotation from its release, so one that someone added does not count.
    if _HELM_KEEP not in str(
        [each for each in meta.get("managedFields", ()) if each["manager"] == "helm"]
    ):
        marks.pop(_HELM_KEEP, None)
    for mark, (owner, protection) in _MARKS.items():
        key, _, value = protection.partition("=")
        if mark in marks and not set(value.split(",")) <= set(marks.get(key, "").split(",")):
            yield Finding(
                "warning",
                f"removing the {owner} {marks[mark].partition(':')[0]} would delete "
                f"{meta['name']}, and with it every {crd['spec']['names']['kind']}",
                f"Annotate the CRD with {protection}, and then take it out of that {owner}. "
                "See 'Remove the old operators' in docs/migration.md.",
            )
