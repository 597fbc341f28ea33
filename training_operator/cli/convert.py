"""`training-operator convert`: prints jobs of the v1 kinds as TrainJobs and their runtimes."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from training_operator.cli import options
from training_operator.cli.terminal import note
from training_operator.client.errors import CommandError
from training_operator.client.manifests.checking import Checker, kind_of
from training_operator.client.manifests.documents import Document, ManifestError, read_documents
from training_operator.client.manifests.output import to_yaml
from training_operator.controller.job_kind import JobKind
from training_operator.conversion.job import KINDS, convert
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.kube.objects import Json
from training_operator.model.schedulers import GangScheduler, gang_scheduler
from training_operator.operator import Settings, job_kinds
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.trainjob.api.common import GROUP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a manifest, or - for stdin")
    options.add_gang_flag(parser)


def run(args: argparse.Namespace) -> int:
    kinds = job_kinds(Settings())
    documents = read_documents(*args.files)
    checker = Checker(kinds, warn=note)
    checker.check(documents, complete=False)
    scheduler = gang_scheduler(args.gang_scheduler_name) if args.gang_scheduler_name else None
    results = [
        each for document in documents for each in _converted(document, kinds, checker, scheduler)
    ]
    if len(results) == len(documents):
        sources = ", ".join(dict.fromkeys(document.source for document in documents))
        found = ", ".join(dict.fromkeys(document.object["kind"] for document in documents))
        raise CommandError(f"{sources}: found {found}; only {', '.join(KINDS)} can be converted")
    _refuse_shared_names(results)
    sys.stdout.write(to_yaml(document.object for document in results))
    return 0


def _converted(
    document: Document, kinds: Sequence[JobKind], checker: Checker, scheduler: GangScheduler | None
) -> Iterator[Document]:
    """The runtime and the TrainJob, each at the place of the old job; or else the document."""
    obj, kind = document.object, kind_of(document.object, kinds)
    if not (isinstance(kind, FrameworkKind) and obj["kind"] in KINDS):
        if isinstance(kind, FrameworkKind):
            _report(document, FieldError("kind", f"a {obj['kind']} is left as it is"))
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
        _report(document, loss)
    yield from results


def _report(document: Document, loss: FieldError) -> None:
    note(str(document.error([loss])))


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
