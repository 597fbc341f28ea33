"""Options reach a plugin from flags, from the configuration file and from Settings."""

from typing import Literal

import pytest

from tests.unit.cli.manager.test_flags import HEAD, options
from training_operator import Framework, MLPolicy, PluginError, Role
from training_operator.cli.options import plugin_options_from
from training_operator.plugins.options import instantiate


class Sweep(Framework):
    group, kind, roles = "example.org", "SweepJob", (Role("Trial"),)

    def __init__(self, *, size: int = 1, mode: Literal["a", "b"] = "a", loud=False):
        self.given = size, mode, loud, 1 / size


class Ring(MLPolicy):
    name = "ring"

    def __init__(self, *, image: str = ""):
        self.image = image


def test_a_flag_replaces_one_option_of_the_file_and_text_takes_the_parameters_type(tmp_path):
    (file := tmp_path / "config.yaml").write_text(
        HEAD + "plugins: {SweepJob: {size: 2, loud: true}, ring: {image: 'a=1'}}"
    )
    given = plugin_options_from(options(f"--config={file} --plugin-option=SweepJob.size=4"))
    sweep, ring = instantiate([Sweep, Ring], given)
    assert (sweep.given, ring.image) == ((4, "a", True, 0.25), "a=1")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"Sweep": {"size": 1}}, "no plugin Sweep to take options; loaded: SweepJob"),
        ({"SweepJob": {"sise": 1}}, "no option sise; its options are: size, mode, loud"),
        ({"SweepJob": {"size": "big"}}, "plugin SweepJob: option size: Expected `int`"),
        ({"SweepJob": {"mode": "c"}}, "option mode: Invalid enum value 'c'"),
        ({"SweepJob": {"size": 0}}, "ZeroDivisionError"),
    ],
)
def test_a_wrong_option_is_named(given, message):
    with pytest.raises(PluginError, match=message):
        instantiate([Sweep], given)
