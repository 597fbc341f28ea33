"""Writes docs/python.md from the signatures and docstrings of all that the package exports.

A class shows its fields, and the methods and attributes that have a docstring. What the page shows
is a promise for later releases, so list a member that only the operator may use in `PRIVATE`.
"""

import ast
import importlib
import inspect
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import training_operator
import training_operator.testing
from training_operator.testing import fixtures, kubelet

INTRODUCTION = """\
# Python reference

Look up a name of `training_operator` or `training_operator.testing` here. What the manual shows
keeps working in later releases. Any other name, member or argument is private.

To run a job from a program or a notebook:

```python
from training_operator import JobClient

client = JobClient(context="gpu", namespace="team")
job = client.submit("bash run.sh", nodes=2, gpus=8, workdir="~/bert", env=["HF_TOKEN"])
for line in job.logs(follow=True):
    print(line)
job.wait(timeout=600)
job.download("out", "model")
```
"""

FOR_CONTROLLERS = """\
[Writing a controller](controllers.md) has a whole example. Everything runs on one asyncio event
loop, and none of it is thread-safe. If you know another library:

| controller-runtime | kube-rs | Here |
|---|---|---|
| `For` | `Controller::new` | `controller.watch(informer)` |
| `Owns` | `owns` | `controller.owns(informer)` |
| `Watches` | `watches` | `controller.watch_mapped(informer, mapper)` |
| `GenerationChangedPredicate` | `predicates::generation` | `generation_changed` |
| `RequeueAfter` | `Action::requeue` | Return seconds |
| `SetControllerReference` | `controller_owner_ref` | `controller_reference(resource, meta)` |
| `AddFinalizer`, `RemoveFinalizer` | `finalizer` | `finalizer` |
| `Status().Update` | `replace_status` | `client.replace_status` |
| controller-gen | `CustomResource` | `build_crd` |"""

SECTIONS = {
    "Jobs": "These do what [the commands](training.md) do.",
    "Job kinds and ML policies": "[The guide](plugins.md) has whole examples.",
    "Embedding": "These run [the operator in your own program](plugins.md#embed).",
    "Controllers": FOR_CONTROLLERS,
    "Models and CRDs": "These define a resource of your own.",
    "The API client": "These read and write any resource.",
    "Testing": "Import these from `training_operator.testing`, which needs the `testing` extra.",
    "Fixtures": 'Load these with `pytest_plugins = ["training_operator.testing.fixtures"]`.',
}
"""Each heading, with its opening text."""

SECTION_OF_PACKAGE = {
    "client": "Jobs",
    "frameworks": "Job kinds and ML policies",
    "model": "Job kinds and ML policies",
    "trainjob": "Job kinds and ML policies",
    "operator": "Embedding",
    "webhooks": "Embedding",
    "runtime": "Controllers",
    "schema": "Models and CRDs",
    "kube": "The API client",
}

PRIVATE = {
    "ApiError": "__init__",
    "BucketRateLimiter": "forget",
    "Config": "cluster user proxy files user_name borrowed",
    "ControlPlane": "watch restart_api_server etcdctl compact",
    "EventRecorder": "__init__ flush",
    "ExecProcess": "__init__ aclose",
    "Expectations": "__init__",
    "FieldError": "from_decoding",
    "Informer": "__init__ on_availability on_rollback replay available",
    "Informers": "collect",
    "InitContainer": "load",
    "JobFailed": "__init__",
    "JobHandle": "__init__",
    "JobSummary": "made_by_run is_training fewer_pods",
    "Kubelet": "__init__ stop_at_deadline",
    "Manager": "lease_overdue liveness_problems readiness_problems turns standby",
    "SampleJob": "plugin",
    "Webhook": "role verb allowed_operations configuration_resource usual_path",
}
"""By class, the members that have no leading underscore or are `__init__`, and are not public."""

PRIVATE_ARGUMENTS = {"urgent", "max_bytes", "environ"}

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Definition:
    """A statement that binds a name, and the docstring that goes with it."""

    name: str
    node: ast.stmt
    text: str
    module: ModuleType


def python_reference() -> str:
    sections: dict[str, list[Definition]] = {heading: [] for heading in SECTIONS}
    for heading, definition in _public():
        sections[heading].append(definition)
    contents = ["| Section | Names |", "|---|---|"]
    parts = []
    for heading, definitions in sections.items():
        definitions.sort(key=lambda each: each.name.lower())
        names = ", ".join(f"`{each.name}`" for each in definitions)
        contents.append(f"| [{heading}](#{heading.lower().replace(' ', '-')}) | {names} |")
        entry = _fixture if heading == "Fixtures" else _entry
        parts += [f"## {heading}", SECTIONS[heading], *map(entry, definitions)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(contents), *parts]) + "\n"


def _public() -> Iterator[tuple[str, Definition]]:
    stub = Path(training_operator.__file__).with_suffix(".pyi")
    for node in ast.parse(stub.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            module = importlib.import_module(f"training_operator.{node.module}")
            for alias in node.names:
                yield SECTION_OF_PACKAGE[node.module.split(".")[0]], _find(module, alias.name)
    for name in training_operator.testing.__all__:
        yield "Testing", _find(training_operator.testing, name)
    for name, definition in _in_module(fixtures).items():
        if not name.startswith("_"):
            yield "Fixtures", definition


def _find(module: ModuleType, name: str) -> Definition:
    """The name's definition, in this module or in the one from which it is imported."""
    home = module if name in _in_module(module) else inspect.getmodule(getattr(module, name))
    assert home is not None
    return _in_module(home)[name]


@cache
def _in_module(module: ModuleType) -> dict[str, Definition]:
    return _in_body(ast.parse(inspect.getsource(module)).body, module)


def _in_body(body: Sequence[ast.stmt], module: ModuleType) -> dict[str, Definition]:
    """Of several definitions of a name the last stays, which leaves out overloads."""
    found = {}
    for node, following in zip_longest(body, body[1:]):
        match following:
            case ast.Expr(ast.Constant(str(text))):
                below = inspect.cleandoc(text)
            case _:
                below = ""
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                name = node.name
                found[name] = Definition(name, node, ast.get_docstring(node) or "", module)
            case ast.AnnAssign(target=target) | ast.Assign(targets=[target]):
                name = ast.unparse(target)
                found[name] = Definition(name, node, below, module)
    return found


def _entry(definition: Definition) -> str:
    node, parts = definition.node, [f"### {definition.name}"]
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        parts += [f"`class {node.name}({bases})`" if bases else f"`class {node.name}`"]
        parts += [definition.text, _members(definition)]
    else:
        parts += [f"`{_declaration(definition)}`", definition.text]
    return "\n\n".join(filter(None, parts))


def _fixture(definition: Definition) -> str:
    parts = [f"### The {definition.name} fixture", definition.text]
    if definition.name == "kubelet":
        played = _in_module(kubelet)["Kubelet"]
        parts += [played.text, _members(played)]
    return "\n\n".join(parts)


def _members(owner: Definition) -> str:
    """A list item for each public member of a class."""
    assert isinstance(owner.node, ast.ClassDef)
    members = _in_body(owner.node.body, owner.module)
    if (init := members.get("__init__")) and isinstance(init.node, ast.FunctionDef):
        for name, each in _in_body(init.node.body, owner.module).items():
            if name.startswith("self.") and each.text:
                members[name.removeprefix("self.")] = each
    for name in PRIVATE.get(owner.name, "").split():
        del members[name]
    items = []
    for name, member in members.items():
        if name == "__init__":
            declaration = _declaration(member).replace("__init__", owner.name, 1)
            declaration = declaration.removesuffix(" -> None")
        elif name.startswith("_") or not (member.text or isinstance(member.node, ast.AnnAssign)):
            continue
        else:
            declaration = name if member.name.startswith("self.") else _declaration(member)
        text = textwrap.indent(member.text, "  ").strip()
        items.append(f"- `{declaration}`: {text}" if text else f"- `{declaration}`")
    return "\n".join(items)


def _declaration(definition: Definition) -> str:
    name, node, module = definition.name, definition.node, definition.module
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return _signature(node, module)
        case ast.AnnAssign(annotation=ast.Name("TypeAlias")):
            return _typed(name, None, node.value, module)
        case ast.AnnAssign():
            return _typed(name, node.annotation, node.value, module)
        case ast.Assign():
            return _typed(name, None, node.value, module)
    raise TypeError(f"{name} is no function, field or alias")


def _signature(node: Function, module: ModuleType) -> str:
    decorators = [ast.unparse(each) for each in node.decorator_list]
    if any(each.endswith("property") for each in decorators):
        return _typed(node.name, node.returns, None, module)

    def listed(args: Sequence[ast.arg], defaults: Sequence[ast.expr | None]) -> list[str]:
        padded = [*[None] * (len(args) - len(defaults)), *defaults]
        return [
            _typed(arg.arg, arg.annotation, default, module)
            for arg, default in zip(args, padded, strict=True)
            if arg.arg not in PRIVATE_ARGUMENTS
        ]

    args = node.args
    positional = [*args.posonlyargs, *args.args]
    if positional and positional[0].arg in ("self", "cls"):
        del positional[0]
    words = listed(positional, args.defaults)
    keywords = listed(args.kwonlyargs, args.kw_defaults)
    if args.vararg or keywords:
        words += [f"*{args.vararg.arg if args.vararg else ''}", *keywords]
    if args.kwarg:
        words.append(f"**{args.kwarg.arg}")
    call = f"{node.name}({', '.join(words)})"
    waits = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
    if any(each.endswith("contextmanager") for each in decorators):
        assert isinstance(node.returns, ast.Subscript)
        given = ast.unparse(node.returns.slice)
        return f"{waits}with {call}" + ("" if given == "None" else f" -> {given}")
    return f"{waits}{call}" + (f" -> {_type(node.returns)}" if node.returns else "")


def _typed(name: str, type_: ast.expr | None, value: ast.expr | None, module: ModuleType) -> str:
    typed = f"{name}: {_type(type_)}" if type_ else name
    return f"{typed} = {_value(value, module)}" if value else typed


def _type(node: ast.expr) -> str:
    """An annotation, without the wrappers and quotes that tell a reader nothing."""
    match node:
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([inner, *_])):
            return _type(inner)
        case ast.Subscript(ast.Name("ClassVar"), inner):
            return _type(inner)
        case ast.Constant(str(quoted)):
            return quoted
    return ast.unparse(node)


def _value(node: ast.expr, module: ModuleType) -> str:
    """A default, with the value of a named constant in place of its name."""
    match node:
        case ast.Name(name) if isinstance(getattr(module, name, None), str | int | float | tuple):
            return repr(getattr(module, name))
        case ast.Call(keywords=[ast.keyword("default", default), *_]):
            return _value(default, module)
        case ast.Call(keywords=[ast.keyword("default_factory", ast.Name() as factory), *_]):
            return _value(ast.Call(factory, [], []), module)
        case ast.Call(keywords=[ast.keyword("default_factory"), *_]):
            return "..."
        case ast.Name(name) | ast.Call(ast.Name(name)) if name.startswith("_"):
            return "..."
    return ast.unparse(node)
