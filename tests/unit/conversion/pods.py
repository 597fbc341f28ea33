"""The pods that a manifest leads to, each as its processes would find it."""

import copy
import re

from training_operator.backends.jobset_spec import COMPLETION_INDEX
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import read_documents
from training_operator.client.manifests.rendering import rendered
from training_operator.operator import Settings, job_kinds

KINDS = job_kinds(Settings())


def children(path, jobset=False):
    return [obj for _, obj in rendered(read_documents(path), Checker(KINDS, jobset=jobset))]


def pods_by_host(objects):
    """In the order of their ranks, with an MPI launcher last."""
    pods = {}
    for obj in objects:
        name = obj["metadata"]["name"]
        if obj["kind"] == "Pod":
            pods[name] = obj
        elif obj["kind"] == "Job" and obj["spec"].get("completionMode") != "Indexed":
            pods[name] = obj["spec"]["template"]
        elif obj["kind"] == "Job":
            for index in range(obj["spec"]["completions"]):
                pod = copy.deepcopy(obj["spec"]["template"])
                pod["metadata"]["annotations"][COMPLETION_INDEX] = str(index)
                pods[f"{name}-{index}.{pod['spec']['subdomain']}"] = pod
    return dict(sorted(pods.items(), key=lambda item: _order(item[0])))


def _order(host):
    role, indices = re.fullmatch(r".*-([a-z]+)([-\d]*)", host.partition(".")[0]).groups()
    return role == "launcher", role != "master", [int(n) for n in re.findall(r"\d+", indices)]


def environment(pod, container):
    """As the kubelet builds it: a reference finds only the variables before it."""
    env = {}
    for entry in container.get("env") or ():
        path = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
        if mark := re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path):
            env[entry["name"]] = pod["metadata"][mark[1]][mark[2]]
        elif "valueFrom" in entry:
            env[entry["name"]] = entry["valueFrom"]
        else:
            text = entry.get("value", "")
            env[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda m: env.get(m[1], m[0]), text)
    return env


def hostfile(objects):
    """Each host without its domain, and its slots."""
    (text,) = (o["data"]["hostfile"] for o in objects if "hostfile" in o.get("data", ()))
    return re.findall(r"^([^. ]+)\S* slots=(\d+)$", text, re.MULTILINE)
