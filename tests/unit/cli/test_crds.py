"""`crds` prints the definitions, permissions and webhooks of any set of kinds."""

import pytest

from tests.support.commands import SWEEP, command
from training_operator.kube.rbac import merge_rules


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "sweep.py").write_text(f"print('loading')\n{SWEEP}")
    return f"--plugin={tmp_path / 'sweep.py'}"


def granted(role):
    return {
        (rule["apiGroups"][0], resource) for rule in role["rules"] for resource in rule["resources"]
    }


def test_a_plugins_kind_is_printed_alone_and_without_its_chatter(plugin):
    result = command("crds", plugin, "--kind=sweepjob")
    assert result.names == ["CustomResourceDefinition/sweepjobs.cli.example.org"]
    assert result.err == "loading\n"


def test_the_role_of_some_kinds_has_its_own_name_and_only_their_resources(plugin):
    result = command("crds", plugin, "--kind=SweepJob", "--rbac", "--no-crds", "--namespace=ops")
    kinds = ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
    assert result.names == [f"{kind}/training-operator-sweepjob" for kind in kinds]
    everywhere, binding, at_home, _ = result.objects
    own = {("cli.example.org", f"sweepjobs{part}") for part in ("", "/status", "/finalizers")}
    core = ("pods", "pods/log", "services", "configmaps", "secrets", "events", "nodes")
    claims = {("resource.k8s.io", "resourceclaims")}
    assert granted(everywhere) == own | claims | {("", name) for name in core}
    assert granted(at_home) == {("coordination.k8s.io", "leases")}
    assert binding["subjects"][0]["namespace"] == at_home["metadata"]["namespace"] == "ops"


def test_webhooks_and_gangs_bring_their_own_permissions(plugin):
    flags = ("--rbac", "--webhooks", "--no-crds", "--gang-scheduler-name=volcano")
    everywhere, _, at_home, _, *configurations = command(
        "crds", plugin, "--kind=SweepJob", *flags
    ).objects
    assert ("scheduling.volcano.sh", "podgroups") in granted(everywhere)
    assert ("", "secrets") in granted(at_home)
    validator, defaulter = configurations
    for hooks in (validator, defaulter):
        assert [hooks["metadata"]["name"]] in [r.get("resourceNames") for r in everywhere["rules"]]
        assert hooks["webhooks"][0]["rules"][0]["resources"] == ["sweepjobs"]


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--kind=Sweep", "there is no kind 'Sweep'; choose from PyTorchJob"),
        ("--no-crds", "add --rbac or --webhooks"),
        ("--plugin=absent.py", "plugin absent.py: No such file"),
    ],
)
def test_a_wrong_flag_is_explained(flag, advice):
    result = command("crds", flag)
    assert (result.status, result.out) == (1, "") and advice in result.err


def test_merged_rules_grant_the_same_with_nothing_twice():
    def rule(resources, verbs, **names):
        return {"apiGroups": [""], "resources": resources.split(), **names, "verbs": verbs.split()}

    rules = [
        rule("pods", "list"),
        rule("services pods", "get"),
        rule("services", "list list"),
        rule("pods", "get", resourceNames=["covered"]),
        rule("pods", "get delete", resourceNames=["one"]),
    ]
    merged = [rule("pods services", "get list"), rule("pods", "delete", resourceNames=["one"])]
    assert merge_rules(rules) == merge_rules(reversed(rules)) == merged
