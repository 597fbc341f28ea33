"""Gets a program and its project to where it is to run: a cluster, the sandbox, or a file."""

import asyncio
import base64
import hashlib
import io
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from training_operator.client.errors import JobRefused, Warn
from training_operator.client.files import Progress
from training_operator.client.files.job_pods import planned_specs, read_runtime, shipped_runtime
from training_operator.client.files.upload import upload
from training_operator.client.job import ClusterJob
from training_operator.client.lookup import Target
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import Document
from training_operator.client.manifests.syntax import Node
from training_operator.client.project import start, workspace
from training_operator.client.project.archive import MAX_IN_SECRET, MAY_FIT_SECRET, pack
from training_operator.client.project.files import Entry, choose_files, format_size, largest
from training_operator.client.project.manifest import (
    VARIABLE_PREFIX,
    Manifest,
    launcher_of,
    literal,
    requirements_file,
)
from training_operator.client.project.options import DEFAULT_WORKSPACE, Options
from training_operator.client.project.program import Program
from training_operator.client.project.workspace import Directory
from training_operator.client.sandbox import is_sandbox
from training_operator.client.submit import submit
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import Json, mapping_at
from training_operator.trainjob.api.common import CLUSTER_RUNTIMES, TRAIN_JOBS


@dataclass(frozen=True)
class Launch:
    program: Program
    options: Options
    say: Callable[[str], None]
    warn: Warn
    progress: Progress

    async def submit(self, client: Client, checker: Checker) -> ClusterJob:
        """Creates the job in the checker's namespace, once nothing stands in its way."""
        namespace = checker.namespace
        manifest = self._manifest(await self._runtime(client, namespace), unique=True)
        # The job is checked against the cluster's own runtime, since webhooks are optional.
        self._check(manifest, checker)
        if await is_sandbox(client):
            manifest = replace(manifest, environment=os.environ)
            self.say(f"The job runs in {self.program.root}")
            await self._note_neighbours(client, checker)
        else:
            manifest = await self._send_project(client, manifest, checker)
        (job,) = await submit(client, [manifest.job(), manifest.secret()], checker.kinds, namespace)
        if manifest.directory:
            self.say(
                f"Its files stay on claim {manifest.directory.claim}, in {manifest.directory.path}"
            )
        return job

    def for_sandbox(self) -> tuple[list[Document], list[str]]:
        """The job for a sandbox that is yet to start, and the programs that it needs on PATH."""
        manifest = self._manifest(shipped_runtime(self.options.runtime), unique=True)
        first = launcher_of(manifest.runtime) if self.program.is_script else self.program.words[0]
        self.say(f"The job runs in {self.program.root}")
        # A package of --pip may bring the program.
        needed = [] if "/" in first or self.options.pip else [first]
        return self._documents(manifest.job(), manifest.secret()), needed

    def render(self, checker: Checker, namespace: str | None) -> list[Json]:
        """The job and its Secret, without the values that came from the environment."""
        options, archive = self.options, io.BytesIO()
        if options.continue_from:
            raise JobRefused("--continue-from needs the cluster, so it is only for `run`")
        manifest = self._manifest(shipped_runtime(options.runtime), unique=False)
        entries = self._choose()
        if sum(entry.size for entry in entries) > MAY_FIT_SECRET or not self._pack(
            entries, archive
        ):
            raise self._too_large(entries, "Only `run` can send a larger project")
        manifest = replace(manifest, namespace=namespace, code=archive.getvalue())
        # The same input gives the same manifest, and any other gets a directory of its own.
        literals = [each for each in options.env if not each.is_from_environment]
        digest = hashlib.sha256(archive.getvalue())
        digest.update(repr((manifest.job(), [each.value for each in literals])).encode())
        manifest = replace(manifest, secret_name=f"{manifest.name}-code-{digest.hexdigest()[:5]}")
        if not options.ephemeral:
            claim = options.workspace or next((c for c, _ in options.volume), DEFAULT_WORKSPACE)
            directory = Directory.new(claim, manifest.name, digest.hexdigest())
            manifest = replace(manifest, directory=directory)
            self.warn(f"the job's files stay on claim {claim}, in {directory.path}")
        self._check(manifest, checker)
        secret = replace(manifest, options=replace(options, env=literals)).secret()
        if withheld := [each.name for each in options.env if each.is_from_environment]:
            flags = " ".join(f"--env {name}" for name in withheld)
            self.warn(f"values from your environment are left out. Run the file with {flags}")
        return [manifest.job(), _readable(secret)]

    def _manifest(self, runtime: Json | None, *, unique: bool) -> Manifest:
        """With `unique`, the names end in random letters, so that a program can run many times."""
        options, suffix = self.options, secrets.token_hex(3)[:5] * unique
        name = options.name or f"{self.program.stem}-{suffix}".rstrip("-")
        if not self.program.is_script and (count := options.procs or options.gpus) > 1:
            words = self.program.words
            if Path(words[0]).name.startswith("python"):
                self.warn(
                    f"the command starts once in each pod. Unless it starts its {count} processes "
                    f"itself, write: -- torchrun {' '.join(words[1:])}"
                )
        return Manifest(
            program=self.program,
            options=options,
            runtime=runtime,
            name=name,
            secret_name=f"{name}-code" + f"-{suffix}" * bool(options.name),
            namespace=None,
            code=None,
        )

    async def _runtime(self, client: Client, namespace: str) -> Json | None:
        reference = self.options.runtime
        try:
            return await read_runtime(client, namespace, reference)
        except NotFound:
            kind = reference.get("kind", CLUSTER_RUNTIMES.kind)
            raise JobRefused(
                f"the cluster has no {kind} {reference['name']}. Choose one with --runtime; "
                "`kubectl get clustertrainingruntimes,trainingruntimes` lists them"
            ) from None

    async def _send_project(self, client: Client, manifest: Manifest, checker: Checker) -> Manifest:
        """Returns the manifest with its code, which is by then on the claim if it is large."""
        options, namespace = self.options, checker.namespace
        manifest = replace(manifest, directory=await self._directory(client, manifest, checker))
        for volume in dict(options.volume):
            if not await workspace.may_exist(client, namespace, volume):
                self.warn(f"there is no claim {volume}, and the job's pods will wait for it")
        entries = await asyncio.to_thread(self._choose)
        with tempfile.TemporaryFile() as archive:
            # Only one pod may replace the code that an earlier job has left.
            if await asyncio.to_thread(self._pack, entries, archive) and not options.continue_from:
                archive.seek(0)
                return replace(manifest, code=archive.read())
            if not (
                place := manifest.directory
                or await self._new_directory(client, manifest, namespace)
            ):
                raise self._too_large(entries, "A larger project needs a claim: --workspace CLAIM")
            manifest = replace(manifest, code=place)
            objects = [manifest.job(), manifest.secret()]
            (job,) = await submit(client, objects, checker.kinds, namespace, dry_run=True)
            pods = planned_specs(job, manifest.runtime)
            if not (pod := next((each for each in pods if each.mounts(place.claim)), None)):
                raise JobRefused(
                    "a project of this size goes through a pod that is made from the job's "
                    "runtime, and you may not read that runtime"
                )
            send = partial(upload, client, namespace, pod, archive, place, manifest.archive_name)
            await send(self.warn, self.progress, unpack=not options.ephemeral)
        return manifest

    async def _directory(
        self, client: Client, manifest: Manifest, checker: Checker
    ) -> Directory | None:
        options, namespace = self.options, checker.namespace
        if options.continue_from:
            if options.ephemeral or options.workspace:
                raise JobRefused("--continue-from goes with neither --ephemeral nor --workspace")
            target = Target(client, list(checker.kinds), [TRAIN_JOBS], namespace)
            old = await target.job(options.continue_from, self.warn)
            if not (directory := await workspace.free_directory(client, old, self.warn)):
                raise JobRefused(f"{old.title} has no directory on a claim")
            await workspace.require_usable(client, namespace, directory.claim, max(options.nodes))
            return directory
        if options.ephemeral:
            return None
        if directory := await self._new_directory(client, manifest, namespace):
            return directory
        raise workspace.no_claim_error(namespace)

    async def _new_directory(
        self, client: Client, manifest: Manifest, namespace: str
    ) -> Directory | None:
        if not (claim := await workspace.choose_claim(client, namespace, self.options)):
            return None
        await workspace.require_usable(client, namespace, claim, max(self.options.nodes))
        return Directory.new(claim, manifest.name)

    async def _note_neighbours(self, client: Client, checker: Checker) -> None:
        """In a sandbox every job of a project runs in the project itself."""
        target = Target(client, list(checker.kinds), [TRAIN_JOBS], checker.namespace)
        here = {"name": start.WORKDIR_VARIABLE, "value": literal(str(self.program.root))}
        for job in await target.jobs(self.warn):
            variables = mapping_at(job.object, "spec", "trainer").get("env", ())
            if here in variables and not summarize(job.kind, job.object).has_ended:
                return self.warn(
                    f"{job.title} runs in this directory too, so give each job an output of its own"
                )
        return None

    def _choose(self) -> list[Entry]:
        program, options = self.program, self.options
        needed = [program.file, *(requirements_file(program, each) for each in options.pip)]
        present = [file for file in needed if file and (program.root / file).is_file()]
        return choose_files(program.root, [*present, *self._included()], options.exclude, self.warn)

    def _included(self) -> Iterator[str]:
        root = self.program.root
        for each in self.options.include:
            places = (Path(os.path.normpath(base / each)) for base in (root, Path.cwd()))
            inside = (place for place in places if root in place.parents and os.path.lexists(place))
            if not (found := next(inside, None)):
                raise JobRefused(f"--include {each}: it is no file or directory below {root}")
            yield found.relative_to(root).as_posix()

    def _pack(self, entries: Sequence[Entry], archive: IO[bytes]) -> bool:
        """Whether the archive fits in the job's Secret."""
        root, size = self.program.root, sum(entry.size for entry in entries)
        count = sum(entry.is_file for entry in entries)
        self.say(f"Packing {root}: {count:,} file{'s' * (count != 1)}, {format_size(size)}")
        pack(root, entries, archive, lambda done: self.progress("Packing", done, size))
        variables = sum(len(each.value.encode(errors="replace")) for each in self.options.env)
        return archive.tell() + variables <= MAX_IN_SECRET

    def _too_large(self, entries: Sequence[Entry], remedy: str) -> JobRefused:
        return JobRefused(
            f"{self.program.root} is too large for a Secret, which takes "
            f"{format_size(MAX_IN_SECRET)} compressed. {remedy}. Or leave files out with "
            f"--exclude. The largest:{largest(entries)}"
        )

    def _check(self, manifest: Manifest, checker: Checker) -> None:
        runtimes = [manifest.runtime] if manifest.runtime else []
        checker.check(self._documents(*runtimes, manifest.job()), complete=bool(runtimes))

    def _documents(self, *objects: Json) -> list[Document]:
        return [Document(self.program.words[-1], Node(1, {}), obj) for obj in objects]


def _readable(secret: Json) -> Json:
    """The same Secret, with its variables as text that a person can edit."""
    data = secret["data"]
    variables = [key for key in data if key.startswith(VARIABLE_PREFIX)]
    texts = {key: base64.b64decode(data.pop(key)).decode() for key in variables}
    return secret | ({"stringData": texts} if texts else {})
