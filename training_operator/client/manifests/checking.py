"""Checks manifests offline, as the API server and the webhooks would, for `render` and `run`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from training_operator.backends.jobset_spec import JOBSETS
from training_operator.client.errors import Warn
from training_operator.client.manifests.documents import Document, ManifestError
from training_operator.controller.dry_run import MemoryCaches
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json, api_group
from training_operator.kube.resources import PRIORITY_CLASSES, Resource
from training_operator.model.waiting import WaitingReason
from training_operator.plugins.loading import describe_exception
from training_operator.schema.check import check_object, did_you_mean, with_defaults
from training_operator.schema.model import FieldError
from training_operator.schema.names import NAME, NAMESPACE
from training_operator.schema.pods import check_labels

# The API server cuts a generateName to this length, and adds five random characters.
_MAX_PREFIX = 58


def kind_of(obj: Json, kinds: Sequence[JobKind]) -> JobKind | None:
    """The kind that runs this object, if it is a job."""
    return next((kind for kind in kinds if _is(obj, kind.resource)), None)


def kinds_among(objects: Iterable[Json]) -> str:
    return ", ".join(dict.fromkeys(f"{obj['kind']} ({obj['apiVersion']})" for obj in objects))


def require_job(documents: Sequence[Document], kinds: Sequence[JobKind]) -> None:
    if not any(kind_of(document.object, kinds) for document in documents):
        raise no_job_error(documents)


def no_job_error(documents: Sequence[Document]) -> ManifestError:
    sources = ", ".join(dict.fromkeys(document.source for document in documents))
    found = kinds_among(document.object for document in documents)
    return ManifestError(
        f"{sources}: no job found, only {found}. For a kind of your own, pass --plugin"
    )


def shipped_runtimes_for(objects: Sequence[Json], kinds: Sequence[JobKind]) -> list[Json]:
    """The shipped runtimes of each kind that has a job among `objects`."""
    used = [kind for kind in kinds if any(_is(obj, kind.resource) for obj in objects)]
    return [runtime for kind in used for runtime in kind.shipped_runtimes()]


@contextmanager
def exceptions_reported(document: Document, kind: JobKind) -> Iterator[None]:
    """Turns an exception from a kind's own code into an error about the job that it was given."""
    try:
        yield
    except ManifestError:
        raise
    except Exception as error:  # A plugin may raise anything.
        is_bug = kind.waiting_for(error).reason == WaitingReason.INTERNAL_ERROR
        what = (
            "training-operator has a bug" if is_bug else f"the {kind.resource.kind} plugin failed"
        )
        problem = f"{what}: {describe_exception(error)}"
        raise document.error([FieldError("kind", problem)]) from error


class Checker:
    """Knows the schemas of some kinds. Objects of any other kind pass unchecked."""

    def __init__(
        self,
        kinds: Sequence[JobKind],
        namespace: str = "default",
        *,
        jobset: bool = False,
        warn: Warn = lambda message: None,
    ) -> None:
        """With `jobset`, jobs are checked for a cluster that has JobSet installed."""
        self._jobset, self.warn = jobset, warn
        self.kinds, self.namespace = kinds, namespace
        self._owners = {
            each.kind: kind for kind in kinds for each in (kind.resource, *kind.runtime_resources)
        }
        self._crds: dict[str, Json] = {}

    def check(self, documents: Sequence[Document], *, complete: bool = True) -> None:
        """Raises ManifestError with the errors of every document that has any.

        If `complete` is false, a job's runtime may be missing from them, as a cluster may have it.
        """
        _raise([(document, self._schema_errors(document.object)) for document in documents])
        references = self.references(documents)
        caches = MemoryCaches(references, absent=self.absent(references))
        kinds = [kind for kind in self.kinds if complete or not kind.runtime_resources]
        admissions = [(kind, admission) for kind in kinds for admission in kind.admissions(caches)]
        found = []
        for document in documents:
            for kind, admission in admissions:
                if _is(document.object, admission.resource):
                    with exceptions_reported(document, kind):
                        stored = self.stored(document.object)
                        errors = admission.validate(stored, None)
                        found.append((document, errors))
                        if complete and not errors:
                            for warning in admission.warnings(stored, None):
                                self.warn(f"{document.source}:{document.node.line}: {warning}")
        _raise(found)

    def knows(self, obj: Json) -> bool:
        return self._schema(obj) is not None

    def references(self, documents: Sequence[Document]) -> list[Json]:
        """What jobs can refer to. The files' runtimes come after the shipped ones, and so win."""
        resources = {ref.source.resource for kind in self.kinds for ref in kind.references}
        given = [document.object for document in documents]
        given = [*shipped_runtimes_for(given, self.kinds), *given]
        return [
            self.stored(obj, namespaced=resource.namespaced)
            for obj in given
            for resource in resources
            if _is(obj, resource)
        ]

    def absent(self, references: Sequence[Json]) -> set[str]:
        """The kinds to treat as not installed."""
        # Files rarely hold the PriorityClasses that they name, so a missing one is not an error.
        absent = {PRIORITY_CLASSES.kind} - {obj["kind"] for obj in references}
        return absent if self._jobset else {*absent, JOBSETS.kind}

    def stored(self, obj: Json, *, namespaced: bool = True) -> Json:
        """A copy as the API server would first store it, but with no uid, version or timestamp."""
        stored: Json = with_defaults(obj, self._schema(obj) or {})
        stored.pop("status", None)
        given = stored["metadata"]
        if crd := self._crd(obj["kind"]):
            namespaced = crd["scope"] == "Namespaced"
        stored["metadata"] = {
            "name": given.get("name") or f"{given['generateName'][:_MAX_PREFIX]}xxxxx",
            **({"namespace": given.get("namespace") or self.namespace} if namespaced else {}),
            **{
                part: {key: value or "" for key, value in given[part].items()}
                for part in ("labels", "annotations")
                if isinstance(given.get(part), dict)
            },
        }
        return stored

    def _crd(self, kind: str) -> Json:
        """The spec of a kind's CRD, if any. It is large, so it is built on first use."""
        if kind in self._owners and kind not in self._crds:
            specs = (crd["spec"] for crd in self._owners[kind].crds())
            self._crds |= {spec["names"]["kind"]: spec for spec in specs}
        return self._crds.get(kind, {})

    def _schemas(self, kind: str) -> dict[str, Json]:
        """The schema of each version of a kind, by apiVersion."""
        crd = self._crd(kind)
        return {
            f"{crd['group']}/{version['name']}": version["schema"]["openAPIV3Schema"]
            for version in crd.get("versions", ())
        }

    def _schema(self, obj: Json) -> Json | None:
        return self._schemas(obj["kind"]).get(obj["apiVersion"])

    def _schema_errors(self, obj: Json) -> list[FieldError]:
        schema = self._schema(obj)
        if schema is None:
            return list(self._misspellings(obj))
        # A CRD lets an object go without a spec, but nothing can be done with one.
        errors = check_object(with_defaults(obj, schema), schema | {"required": ["spec"]})
        return errors or list(_metadata_errors(self.stored(obj)["metadata"]))

    def _misspellings(self, obj: Json) -> Iterator[FieldError]:
        """Errors for a misspelt kind or apiVersion of ours. Another project's kind gives none."""
        kind, api_version = obj["kind"], obj["apiVersion"]
        if versions := self._schemas(kind):
            if "." not in api_version or _alike(api_group(obj), self._crd(kind)["group"]):
                yield FieldError("apiVersion", f"{kind} needs {' or '.join(versions)}")
        elif (close := did_you_mean(kind, self._owners)) and api_version in self._schemas(close):
            yield FieldError("kind", f"unknown kind {kind!r}; did you mean {close}?")


def _alike(written: str, group: str) -> bool:
    return not written or bool(did_you_mean(written, [group]))


def _is(obj: Json, resource: Resource) -> bool:
    return obj["kind"] == resource.kind and api_group(obj) == resource.group


def _metadata_errors(metadata: Json) -> Iterator[FieldError]:
    ends = "and start and end with a letter or digit"
    if not NAME.fullmatch(metadata["name"]):
        yield FieldError("metadata.name", f"must hold at most 253 of a-z, 0-9, '-' and '.', {ends}")
    if not NAMESPACE.fullmatch(metadata.get("namespace", "none")):
        yield FieldError("metadata.namespace", f"must hold at most 63 of a-z, 0-9 and '-', {ends}")
    yield from check_labels(metadata.get("labels"), "metadata.labels")


def _raise(found: Sequence[tuple[Document, list[FieldError]]]) -> None:
    if reports := [str(document.error(errors)) for document, errors in found if errors]:
        raise ManifestError("\n".join(reports))
