import pytest

import training_operator as op

PODS = op.Resource("", "v1", "Pod", "pods")
ON_PODS = op.Validator(PODS, op.Object, lambda review: None)


def manifests(*webhooks, namespaces=(), **settings):
    serving = op.ServingSettings(service="guard", namespace="home", **settings)
    objects = op.webhook_manifests(
        serving, webhooks, service_account="guard", pod_labels={"a": "b"}, namespaces=namespaces
    )
    return {each["kind"]: each for each in objects}


def test_a_webhook_on_pods_cannot_keep_its_own_pods_from_starting():
    (entry,) = manifests(ON_PODS)["ValidatingWebhookConfiguration"]["webhooks"]
    (selector,) = entry["namespaceSelector"]["matchExpressions"]
    assert (selector["operator"], selector["values"]) == ("NotIn", ["home", "kube-system"])
    with pytest.raises(op.ConfigError, match="could keep itself from starting in home"):
        manifests(ON_PODS, namespaces=["home"])


def test_with_another_tools_certificate_the_server_may_only_read():
    objects = manifests(ON_PODS, manage_certificate=False)
    assert not {"Secret", "ClusterRole"} & objects.keys()
    assert [rule["verbs"] for rule in objects["Role"]["rules"]] == [["get", "list", "watch"]]


def test_two_webhooks_need_two_names():
    with pytest.raises(op.ConfigError, match="give one of them a `name`"):
        manifests(ON_PODS, ON_PODS)
