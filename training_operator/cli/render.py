"""`training-operator render`: checks jobs offline, and prints the objects they would create."""

import argparse
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from training_operator.cli import options
from training_operator.cli.manifests.checking import Checker, kind_of, plugin_errors_reported
from training_operator.cli.manifests.documents import Document, read_documents
from training_operator.cli.manifests.output import to_yaml
from training_operator.cli.manifests.preview import preview
from training_operator.cli.script.flags import add_input_arguments, script_from
from training_operator.cli.script.manifest import script_documents, shipped_runtime
from training_operator.cli.terminal import CommandError, note
from training_operator.controller.job_kind import JobKind, mapping_at
from training_operator.frameworks.translation import job_kind
from training_operator.kube.objects import Json
from training_operator.kube.resources import SECRETS
from training_operator.model.waiting import WaitingReason
from training_operator.operator import Settings, job_kinds
from training_operator.schema.model import FieldError

HIDDEN = "<not shown>"
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY.*?(-----END [A-Z0-9 ]+-----|\Z)", re.DOTALL
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    options.add_namespace_flag(parser, "for objects that name none")
    parser.set_defaults(namespace="default")
    options.add_plugin_flag(parser)
    options.add_plugin_option_flag(parser)
    options.add_gang_flag(parser)
    options.add_job_defaults_flag(parser)
    parser.add_argument(
        "--jobset", action="store_true", help="render TrainJobs for a cluster that has JobSet"
    )


def run(args: argparse.Namespace) -> int:
    settings = Settings(
        plugins=options.plugins_from(args),
        plugin_options=options.plugin_options_from(args),
        job_defaults=options.job_defaults_from(args),
        gang_scheduler=args.gang_scheduler_name,
    )
    kinds = job_kinds(settings)
    namespace = args.namespace
    if script := script_from(args):
        # With no namespace of its own, the manifest can be applied in any.
        args.namespace = None if namespace == "default" else namespace
        runtime = shipped_runtime(args)
        documents = script_documents(script, args, runtime, unique=False)
        Checker(kinds, namespace).check(documents, complete=runtime is not None)
        sys.stdout.write(to_yaml(document.object for document in documents))
        return 0
    if args.env:
        raise CommandError("--env: only for a script that ends in .py; edit the manifest")
    documents = [document for path in args.files for document in read_documents(path)]
    objects = rendered(documents, kinds, namespace, jobset=args.jobset, on_note=note)
    for obj in objects:
        sys.stdout.write(to_yaml([_without_secrets(obj)]))
    return 0


def rendered(
    documents: Sequence[Document],
    kinds: Sequence[JobKind],
    namespace: str = "default",
    *,
    jobset: bool = False,
    on_note: Callable[[str], None] = lambda message: None,
) -> Iterator[Json]:
    """What the jobs would create, secrets included. Raises CommandError if one could not run.

    Every job is checked before this returns. The objects are then made one at a time.
    """
    jobs = rendered_jobs(documents, kinds, namespace, jobset=jobset, on_note=on_note)
    return chain.from_iterable(objects for _, objects in jobs)


def rendered_jobs(
    documents: Sequence[Document],
    kinds: Sequence[JobKind],
    namespace: str,
    *,
    jobset: bool = False,
    on_note: Callable[[str], None] = lambda message: None,
) -> list[tuple[Document, Iterator[Json]]]:
    """As `rendered`, job by job."""
    checker = Checker(kinds, namespace, jobset=jobset)
    checker.check(documents)
    others = [document.object for document in documents if not checker.knows(document.object)]
    names = ", ".join(dict.fromkeys(f"{obj['kind']} ({obj['apiVersion']})" for obj in others))
    if len(others) == len(documents):
        sources = ", ".join(dict.fromkeys(document.source for document in documents))
        raise CommandError(
            f"{sources}: no job found, only {names}. For a kind of your own, pass --plugin"
        )
    if others:
        on_note(f"not checked: {names}")
    jobs = []
    references = checker.references(documents)
    for document in documents:
        if kind := kind_of(document.object, kinds):
            job = checker.stored(document.object)
            objects = _objects(document, kind, job, references, checker.absent(references), on_note)
            jobs.append((document, objects))
    return jobs


def _objects(
    document: Document,
    kind: JobKind,
    job: Json,
    references: list[Json],
    absent: set[str],
    on_note: Callable[[str], None],
) -> Iterator[Json]:
    name = f"{job['kind']} {job['metadata']['name']}"
    policy = kind.run_policy(job)
    if policy.pop("suspend", False):
        on_note(f"{name} is suspended; these are its objects once it is resumed")
    with plugin_errors_reported(document), _raising_logged_errors():
        objects, status = preview(kind, job, references, absent)
    no_verdict = mapping_at(status, "waiting").get("reason") == WaitingReason.NO_VERDICT
    if no_verdict and kind.hears_reports(job):
        note(f"{name} does not succeed by its pods alone, so its success was not checked")
    elif problem := _problem(status):
        raise document.error([FieldError("spec", problem)])
    if not status and (manager := policy.get("managedBy")):
        on_note(f"{name} is left to {manager}, so this operator creates nothing for it")
    return objects


@contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """Raises a plugin's exception, which the planner would only log, so that the user sees it."""

    def reraise(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            raise record.exc_info[1]
        return True

    job_kind.log.addFilter(reraise)
    try:
        yield
    finally:
        job_kind.log.removeFilter(reraise)


def _problem(status: Json) -> str | None:
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) == ("Failed", "True"):
            return f"the job would fail: {condition.get('message')}"
    if waiting := status.get("waiting"):
        return f"the job would wait for ever: {waiting.get('message')}"
    return None


def _without_secrets(obj: Json) -> Json:
    if (obj["apiVersion"], obj["kind"]) == (SECRETS.api_version, SECRETS.kind):
        keys = [*(obj.get("data") or ()), *(obj.get("stringData") or ())]
        obj = {key: value for key, value in obj.items() if key != "data"}
        obj["stringData"] = dict.fromkeys(keys, HIDDEN)
    hidden: Json = _without_keys(obj)
    return hidden


def _without_keys(value: Any) -> Any:
    """Hides private keys outside Secrets too, such as in a variable or a script."""
    if isinstance(value, dict):
        return {key: _without_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_keys(item) for item in value]
    return _PRIVATE_KEY.sub(HIDDEN, value) if isinstance(value, str) else value
