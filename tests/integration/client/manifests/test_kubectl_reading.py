"""A file means here what it means to kubectl."""

import json

from tests.support.commands import read_manifests

SCALARS = """
y Y n N yes No ON off oN yEs true TRUE tRue ~ null Null nULL = 0 -0 +1 007 010 08 0o17 0O17 0x1F
-0x1f 0X1F 0b101 -0b101 1_000 1__0 _1 1_ 0x_1 0_7 1e3 1E3 1e-3 1.e3 1.5e+3 1. 1.0 1.10 .5 -.5 +.5
._5 .5_0 1_0.5 1e 1e400 1e20 1:30 190:20:30 1.2.3 2024-01-31 2024-01-31T12:00:00Z 500m 1Gi inf nan
9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551616 1,000 + . 0x 0o8
"1" 'no' "\\u00e9\\t" ١٢
"""
STRUCTURES = """
  tagged: [!!str 1, !!int "1", !!float 1, !!bool "yes", !!null "", !!binary aGk=, !other 1]
  keys: {1: a, 010: b, on: c, 1.5: d, "<<": e}
  empty:
  folded: >-
    one
    two
  literal: |
    12
  a: &a {p: 1, q: 1}
  b: &b {q: 2, r: 2}
  after: {<<: *a, p: 3}
  before: {p: 3, <<: *a}
  several: {<<: [*a, *b]}
  renamed: [&v 1, *v, &v 2, *v]
"""


def test_values_are_read_as_kubectl_reads_them(control_plane, tmp_path):
    scalars = "".join(f"  s{i}: {text}\n" for i, text in enumerate(SCALARS.split()))
    path = tmp_path / "values.yaml"
    header = "apiVersion: example.org/v1\nkind: Values\nmetadata: {name: values}\nspec:"
    path.write_text(header + STRUCTURES + scalars, encoding="utf-8")
    printed = control_plane.kubectl("label", "--local", "-f", str(path), "a=b", "-o", "json")
    theirs, ours = json.loads(printed)["spec"], read_manifests(path)[0]["spec"]
    assert ours.keys() == theirs.keys()
    for key, value in ours.items():
        # kubectl prints a large float without its point, and Python takes True for 1.
        if type(value) is float:
            assert value == float(theirs[key]), key
        else:
            assert json.dumps(value, sort_keys=True) == json.dumps(theirs[key], sort_keys=True), key
