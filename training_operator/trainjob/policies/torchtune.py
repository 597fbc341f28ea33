"""torchtune: picks the recipe and the config that suit the model and the job's shape."""

from collections.abc import Iterator

from training_operator.jobs.model import FieldError
from training_operator.kube.objects import Json
from training_operator.trainjob.api.common import NODE
from training_operator.trainjob.api.jobset import ReplicatedJob
from training_operator.trainjob.draft import Draft, container, gpus, pod_count, set_env
from training_operator.trainjob.policies.base import PORT
from training_operator.trainjob.policies.torch import Torch

COMMAND = ["tune", "run"]

_MULTI_NODE_MODEL = "llama3_3/70B"
_QWEN = "qwen2_5/1.5B"
_MODELS = ("llama3_2/1B", "llama3_2/3B", _MULTI_NODE_MODEL, _QWEN)
# These say where the initializers put their downloads, so only the runtime can know them.
_RUNTIME_KEYS = (
    "output_dir",
    "tokenizer.path",
    "tokenizer.merges_file",
    "checkpointer.checkpoint_dir",
)
_ARGS = "spec.trainer.args"


class Torchtune(Torch):
    def check(self, draft: Draft) -> Iterator[FieldError]:
        yield from super().check(draft)
        model, method = _model(draft), _method(draft)
        if model not in _MODELS:
            yield FieldError(
                "spec.runtimeRef.name",
                "with `tune run`, the runtime must be named like torchtune-llama3.2-1b, after one"
                f" of the models {', '.join(_MODELS)}",
            )
            return
        for argument in draft.trainer.args or ():
            if (key := argument.partition("=")[0]) in _RUNTIME_KEYS:
                yield FieldError(_ARGS, f"{key} is set by the runtime")
        for job, node in draft.trainers():
            if pod_count(job) > 1 and (model != _MULTI_NODE_MODEL or method != "full"):
                yield FieldError(
                    "spec.trainer.numNodes",
                    f"torchtune uses several nodes only to fine-tune all of {_MULTI_NODE_MODEL}",
                )
            elif method == "qlora" and model == _QWEN:
                yield FieldError(_ARGS, f"torchtune has no QLoRA config for {model}")
            elif (
                method == "qlora"
                and model != _MULTI_NODE_MODEL
                and not self._single_device(draft, job, node)
            ):
                yield FieldError(_ARGS, f"QLoRA for {model} runs on a single device only")

    def launch(
        self, draft: Draft, job: ReplicatedJob, node: Json, variables: dict[str, str | Json]
    ) -> None:
        set_env(node, {n: v for n, v in variables.items() if not n.startswith("PET_MASTER_")})
        method, processes = _method(draft), self.processes(draft, node)
        recipe = "full_finetune" if method == "full" else "lora_finetune"
        config = f"{_model(draft)}_{method}"
        if self._single_device(draft, job, node):
            recipe, config = f"{recipe}_single_device", f"{config}_single_device"
        else:
            recipe += "_distributed"
            config += "_multinode" if pod_count(job) > 1 else ""
        several = (
            pod_count(job) > 1 or (processes if isinstance(processes, int) else gpus(node)) > 1
        )
        node["command"] = [
            *COMMAND,
            *([f"--rdzv_endpoint={draft.host(job)}:{PORT}"] if several else []),
            recipe,
            "--config",
            config,
            *(word for word in _runtime_command(draft, job) if word.split("=")[0] in _RUNTIME_KEYS),
        ]

    def _single_device(self, draft: Draft, job: ReplicatedJob, node: Json) -> bool:
        return pod_count(job) == 1 and (self.processes(draft, node) == 1 or gpus(node) == 1)


def _runtime_command(draft: Draft, job: ReplicatedJob) -> list[str]:
    original = next(j for j in draft.runtime.template.spec.replicated_jobs if j.name == job.name)
    return list((container(original, NODE) or {}).get("command", ()))


def _model(draft: Draft) -> str:
    parts = draft.job.spec.runtime_ref.name.split("-")
    return f"{parts[1].replace('.', '_')}/{parts[2].upper()}" if len(parts) == 3 else ""


def _method(draft: Draft) -> str:
    args = draft.trainer.args or []
    enabled = {key for key, _, value in (a.partition("=") for a in args) if value.lower() == "true"}
    if "model.quantize_base" in enabled and "model.use_dora" not in enabled:
        return "qlora"
    return "lora" if any("model.lora_attn_modules" in argument for argument in args) else "full"
