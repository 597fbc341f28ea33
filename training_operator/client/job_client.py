"""Submits and finds jobs from Python, synchronously."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from training_operator.client.blocking import connected, wait_for
from training_operator.client.errors import JobRefused
from training_operator.client.job import ClusterJob
from training_operator.client.job_handle import JobHandle, Word, log, words_of
from training_operator.client.lookup import Target
from training_operator.client.manifests.checking import Checker, kind_of
from training_operator.client.manifests.documents import ManifestError, read_documents
from training_operator.client.project.from_files import check_manifests, submit_manifests
from training_operator.client.project.launch import Launch
from training_operator.client.project.options import Options
from training_operator.client.project.program import Program
from training_operator.kube.client import Client
from training_operator.kube.config import load_config
from training_operator.operator import Settings, job_kinds
from training_operator.plugins.loading import load_plugins

T = TypeVar("T")

_MANIFEST_ENDINGS = (".yaml", ".yml", ".json")


class JobClient:
    """The jobs of one namespace. Its calls block, and work in a notebook and from any thread.

    With no arguments it uses kubectl's current context and its namespace. It needs no closing.

    To try it on your machine, give it the kubeconfig of a sandbox that stays up. Notes, such as
    which files stay behind, go to the logger `training_operator.client`.
    """

    def __init__(
        self,
        kubeconfig: str | Path | None = None,
        context: str | None = None,
        namespace: str | None = None,
        *,
        plugins: Sequence[str] = (),
    ) -> None:
        self._config = load_config(kubeconfig, context)
        self.namespace = namespace or self._config.namespace
        self._kinds = job_kinds(Settings(plugins=load_plugins(plugins)))

    def submit(self, command: Word | Sequence[Word], **options: object) -> JobHandle:
        """Starts a script with its arguments, a command, or the one job of a manifest file.

        torchrun starts a script, such as `"train.py --lr 0.1"`. A command, such as
        `["python", "-m", "pkg.train"]`, runs once in each pod. A string with `&&`, a pipe or a
        variable goes to `sh -c`.

        The options are the flags of `run`, with `_` for `-`, such as `nodes=2` or
        `restart_in_place=False`. A duration is text such as `"6h"`, seconds or a `timedelta`. A
        flag that may be repeated takes a list, and one of KEY=VALUE a dict too:
        `env={"A": 1, "HF_TOKEN": None}` is `--env A=1 --env HF_TOKEN`.
        """
        words, settings = words_of(command), Options.from_keywords(options)
        checker = Checker(self._kinds, self.namespace, warn=log.warning)
        try:
            if words and all(word.endswith(_MANIFEST_ENDINGS) for word in words):
                return self._handle(self._submit_manifest(words, settings, checker))
            if words and words[0].endswith(".py"):
                program = Program.of_script(words[0], words[1:], settings.workdir)
            else:
                program = Program.of_command(words, settings.workdir)
            launch = Launch(program, settings, log.info, log.warning, lambda *progress: None)
            return self._handle(self._call(lambda client: launch.submit(client, checker)))
        except ManifestError as error:
            raise JobRefused(str(error)) from None

    def get(self, name: str) -> JobHandle:
        """The job of any kind that is called NAME or KIND/NAME."""

        async def find(client: Client) -> ClusterJob:
            return await (await self._target(client)).job(name, log.warning)

        return self._handle(self._call(find))

    def list(self, selector: str | Mapping[str, object] = "") -> Sequence[JobHandle]:
        """The jobs of every kind, or those whose labels match a selector such as `sweep=lr`."""
        if not isinstance(selector, str):
            selector = ",".join(f"{key}={value}" for key, value in selector.items())

        async def find(client: Client) -> Sequence[ClusterJob]:
            return await (await self._target(client)).jobs(log.warning, selector)

        return [self._handle(job) for job in self._call(find)]

    def _submit_manifest(
        self, files: Sequence[str], settings: Options, checker: Checker
    ) -> ClusterJob:
        if replace(settings, env=()) != Options():
            raise JobRefused("a manifest takes no options; edit it")
        objects = check_manifests(read_documents(*files), settings.env, checker)
        if (count := sum(bool(kind_of(obj, self._kinds)) for obj in objects)) > 1:
            raise JobRefused(f"the manifest has {count} jobs, and `submit` starts one")
        return self._call(lambda client: submit_manifests(client, objects, checker))[0]

    def _target(self, client: Client) -> Awaitable[Target]:
        return Target.discover(client, self._kinds, self.namespace)

    def _handle(self, job: ClusterJob) -> JobHandle:
        return JobHandle(self._config, job)

    def _call(self, work: Callable[[Client], Awaitable[T]]) -> T:
        return wait_for(connected(self._config, work))
