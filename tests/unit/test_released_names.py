"""No CRD field, manager flag or metric of a release ever disappears.

Run as a module, this prints today's names in the form of the files in tests/fixtures/names.
"""

import argparse
import asyncio

import pytest
import yaml

from tests.support.running import ROOT
from training_operator import Client, Config, ElectionConfig, Operator, Settings, WebhookSettings
from training_operator.cli.manager.command import add_arguments
from training_operator.operator import job_kinds


def fields(schema, seen):
    """A tree of field names. Equal trees are one object, which YAML writes only once."""
    while isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        schema = inner
    tree = {name: fields(each, seen) for name, each in schema.get("properties", {}).items()}
    return seen.setdefault(repr(tree), tree) if tree else 0


async def names():
    parser, seen = argparse.ArgumentParser(add_help=False), {}
    add_arguments(parser)
    settings = Settings(election=ElectionConfig("a", "a"), webhooks=WebhookSettings())
    # The operator is never run, so it sends no request.
    registry = Operator(Client(Config("https://127.0.0.1:1")), settings).manager.registry
    metrics = [each.name + "_total" * (each.type == "counter") for each in registry.collect()]
    return {
        "flags": dict.fromkeys(parser._option_string_actions, 0),
        "metrics": {name: 0 for name in metrics if not name.startswith(("process_", "python_"))},
        "crds": {
            f"{crd['metadata']['name']}/{v['name']}": fields(v["schema"]["openAPIV3Schema"], seen)
            for kind in job_kinds(settings)
            for crd in kind.crds()
            for v in crd["spec"]["versions"]
            if v["served"]
        },
    }


def lost(released, present, path=""):
    for name, inner in (released or {}).items():
        if name in (present or {}):
            yield from lost(inner, present[name], f"{path}{name} ")
        else:
            yield path + name


@pytest.mark.parametrize("release", ["0.2.0"])
async def test_every_name_of_a_release_is_still_there(release):
    text = (ROOT / "tests/fixtures/names" / f"release-{release}.yaml").read_text()
    assert list(lost(yaml.load(text, yaml.CSafeLoader), await names())) == []


if __name__ == "__main__":
    print(yaml.safe_dump(asyncio.run(names()), default_flow_style=True, width=90), end="")
