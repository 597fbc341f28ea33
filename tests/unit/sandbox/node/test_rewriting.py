from pathlib import Path

import pytest

from training_operator.agent.protocol import expand
from training_operator.sandbox.node.volumes import relocate


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "$(B)-$(B)"),
        ("$(UNKNOWN) $(date +%s)", "$(UNKNOWN) $(date +%s)"),
        ("$$(A) $$$(B)", "$(A) $b"),
        ("$A ${A} $( $", "$A ${A} $( $"),
    ],
)
def test_references_expand_once_and_as_in_kubernetes(text, expanded):
    assert expand(text, {"A": "$(B)", "B": "b"}) == expanded


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("/data", "/x"),
        ("--in=/data/a:/data open('/data/b') file:///data", "--in=/x/a:/x open('/x/b') file:///x"),
        ("/data/inner/a /data/inner2", "/y/a /x/inner2"),
    ],
)
def test_a_mount_path_is_rewritten_wherever_a_path_starts_with_it(text, moved):
    assert relocate(text, {"/data": Path("/x"), "/data/inner": Path("/y")}) == moved


@pytest.mark.parametrize(
    "text", ["/database", "/data.csv", "/my/data", "./data", "~/data", "s3://data", "${HOME}/data"]
)
def test_text_that_only_resembles_a_mount_path_is_kept(text):
    assert relocate(text, {"/data": Path("/x")}) == text
