"""The programs that check the manifests and workflows, each fetched once."""

from training_operator.sandbox.binaries import environment


def actionlint():
    """With shellcheck beside it, for the scripts inside a workflow."""
    return (
        environment("actionlint", ["actionlint==1.7.12", "shellcheck==0.10.0"]) / "bin/actionlint"
    )


def helm():
    return environment("helm", ["kubernetes-helm==4.2.0"]) / "bin/helm"


def lua():
    """The version of the language that Argo CD runs."""
    return environment("lua", ["lua==5.1.5"]) / "bin/lua"


def prometheus():
    return environment("prometheus", ["prometheus==2.34.0"]) / "bin/prometheus"
