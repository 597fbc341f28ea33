"""Converts the jobs of the v1 kinds in some manifests to TrainJobs and their runtimes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from training_operator.client.errors import JobError
from training_operator.client.manifests.checking import Checker, kind_of
from training_operator.client.manifests.documents import Document, ManifestError
from training_operator.conversion.job import KINDS, convert
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.objects import Json
from training_operator.model.schedulers import GangScheduler
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import GROUP


def converted(
    documents: Sequence[Document], checker: Checker, scheduler: GangScheduler | None
) -> list[Document]:
    """The checker's `warn` is told what does not carry over."""
    checker.check(documents, complete=False)
    results = [each for document in documents for each in _convert(document, checker, scheduler)]
    if len(results) == len(documents):
        sources = ", ".join(dict.fromkeys(document.source for document in documents))
        found = ", ".join(dict.fromkeys(document.object["kind"] for document in documents))
        raise JobError(f"{sources}: found {found}; only {', '.join(KINDS)} can be converted")
    _refuse_shared_names(results)
    return results


def _convert(
    document: Document, checker: Checker, scheduler: GangScheduler | None
) -> Iterator[Document]:
    """The runtime and the TrainJob, each at the place of the old job; or else the document."""
    obj, kind = document.object, kind_of(document.object, checker.kinds)
    if not (isinstance(kind, FrameworkKind) and obj["kind"] in KINDS):
        if isinstance(kind, FrameworkKind):
            left = FieldError("kind", f"a {obj['kind']} is left as it is")
            checker.warn(str(document.error([left])))
        yield document
        return
    try:
        conversion = convert(kind.plugin, checker.stored(obj), obj["metadata"], scheduler)
    except InvalidJob as invalid:
        raise document.error(invalid.errors) from None
    results = [replace(document, object=new) for new in (conversion.runtime, conversion.train_job)]
    try:
        checker.check(results)
    except ManifestError as error:
        raise ManifestError(f"this {obj['kind']} would not be a valid TrainJob:\n{error}") from None
    for loss in conversion.losses:
        checker.warn(str(document.error([loss])))
    yield from results


def _refuse_shared_names(documents: Sequence[Document]) -> None:
    """Jobs of two kinds can have one name. Applied, one runtime would replace the other."""
    seen: dict[tuple[str, str, str], Document] = {}
    for document in documents:
        obj: Json = document.object
        name, namespace = obj["metadata"].get("name"), obj["metadata"].get("namespace")
        if name and obj["apiVersion"].startswith(f"{GROUP}/"):
            first = seen.setdefault((obj["kind"], namespace or "", name), document)
            if first is not document:
                where = f"{first.source}:{first.node.line}"
                message = f"{where} also makes a {obj['kind']} called {name}; rename one"
                raise document.error([FieldError("metadata.name", message)])
