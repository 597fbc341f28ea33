"""Compares what manifests grant the manager with what its requests needed."""

from itertools import product
from typing import NamedTuple

from tests.integration.deploy.installation import HOME, NAME


class Right(NamedTuple):
    namespace: str
    """Empty for the whole cluster."""
    group: str
    resource: str
    verb: str
    name: str = ""

    def covers(self, need):
        # What the manager does at home must not excuse a right that it holds everywhere.
        here = need.namespace == self.namespace if self.namespace else need.namespace != HOME
        return here and self[1:4] == need[1:4] and self.name in ("", need.name)


def rights_in(namespace, rules):
    return {
        Right(namespace, *each)
        for rule in rules or ()
        for each in product(
            rule.get("apiGroups", [""]),
            rule.get("nonResourceURLs") or rule["resources"],
            rule["verbs"],
            rule.get("resourceNames", [""]),
        )
    }


def granted(objects):
    """The rights of the manager's service account."""
    account = {"kind": "ServiceAccount", "name": NAME, "namespace": HOME}
    by_name = {(o["kind"], _namespace(o), o["metadata"]["name"]): o for o in objects}
    rights = set()
    for binding in (each for each in objects if account in each.get("subjects", ())):
        namespace, role = _namespace(binding), binding["roleRef"]
        rights |= rights_in(namespace, by_name[role["kind"], namespace, role["name"]]["rules"])
    return rights


def needed(request):
    """The rights that the API server asked of a request."""
    if not request.resource:
        return set()
    group = request.path.split("/")[2] if request.path.startswith("/apis/") else ""
    resource = "/".join(filter(None, (request.resource, request.subresource)))
    _, _, selected = request.query.get("fieldSelector", "").partition("metadata.name=")
    rights = {Right(request.namespace, group, resource, request.verb, request.name or selected)}
    if request.verb == "create":
        body = request.json()
        # Nobody may grant a right that they lack.
        rights |= rights_in(request.namespace, body.get("rules"))
        for owner in body.get("metadata", {}).get("ownerReferences", ()):
            if owner.get("blockOwnerDeletion"):
                group, plural = owner["apiVersion"].split("/")[0], owner["kind"].lower() + "s"
                rights.add(Right(request.namespace, group, f"{plural}/finalizers", "update"))
    elif (request.verb, resource) == ("patch", "roles") and isinstance(request.json(), list):
        for rules in (step["value"] for step in request.json() if step["path"] == "/rules"):
            rights |= rights_in(request.namespace, rules)
    return rights


def unused(rights, requests):
    needs = {need for request in requests for need in needed(request)}
    return sorted(right for right in rights if not any(map(right.covers, needs)))


def _namespace(manifest):
    return manifest["metadata"].get("namespace", "")
