"""The variables and the devices of a TrainJob's pods."""

import pytest

from tests.support.trainjobs import (
    World,
    env_of,
    mpi_runtime,
    pod_of,
    pod_patch,
    replicated,
    runtime,
    train_job,
    within,
)
from tests.unit.trainjob.test_admission import job_hook, said

CLAIM = {"name": "gpu", "resourceClaimTemplateName": "h100"}
OUT = {"name": "OUT", "value": "/out/$(PET_NODE_RANK)"}


def node_job(job, blueprint):
    return World(job, blueprint).all("Job")["t-node-0"]


def test_the_policys_variables_come_first_and_reach_a_container_that_refers_to_them():
    init = [{"name": "a", "image": "a", "env": [OUT]}, {"name": "b", "image": "b"}]
    node = replicated(container={"env": [OUT]}, pod={"initContainers": init})
    job = node_job(train_job(), runtime(node, policy={"torch": {}}))
    assert [*env_of(job)][-2:] == ["PET_MASTER_PORT", "OUT"]
    refers, other = pod_of(job)["initContainers"]
    assert [each["name"] for each in refers["env"]] == ["PET_NODE_RANK", "OUT"]
    assert "env" not in other


def test_the_identity_of_a_node_is_the_operators_and_the_user_is_told():
    job = train_job(trainer={"env": [{"name": "JAX_NUM_PROCESSES", "value": "9"}]})
    blueprint = runtime(policy={"jax": {}})
    assert env_of(node_job(job, blueprint))["JAX_NUM_PROCESSES"] == "1"
    assert job_hook(blueprint).warnings(within("ns", job), None) == [
        "the operator replaces JAX_NUM_PROCESSES in the env of node"
    ]


def test_a_node_on_the_hosts_network_resolves_its_peers():
    job = node_job(train_job(), runtime(replicated(pod={"hostNetwork": True})))
    assert pod_of(job)["dnsPolicy"] == "ClusterFirstWithHostNet"


def test_the_trainers_claim_beats_a_patchs_and_a_patch_shares_it():
    blueprint = runtime(replicated(pod={"initContainers": [{"name": "check", "image": "i"}]}))
    nic, uses = {"name": "nic", "resourceClaimName": "shared"}, {"claims": [{"name": "gpu"}]}
    patch = pod_patch(
        resourceClaims=[{"name": "gpu", "resourceClaimName": "old"}, nic],
        initContainers=[{"name": "check", "resources": uses}],
    )
    job = train_job(trainer={"resourceClaimsPerNode": [CLAIM]}, runtimePatches=[patch])
    assert job_hook(blueprint).validate(within("ns", job), None) == []
    pod = pod_of(node_job(job, blueprint))
    assert pod["resourceClaims"] == [CLAIM, nic]
    assert pod["containers"][0]["resources"] == pod["initContainers"][0]["resources"] == uses


def test_a_claim_that_the_pod_lacks_is_refused():
    patch = pod_patch(containers=[{"name": "node", "resources": {"claims": [{"name": "gpu"}]}}])
    errors = job_hook(runtime()).validate(within("ns", train_job(runtimePatches=[patch])), None)
    assert "the pod has no resource claim gpu" in said(errors)


@pytest.mark.parametrize("blueprint", [mpi_runtime(), runtime(policy={"xgboost": {}})])
@pytest.mark.parametrize(("more", "refused"), [({}, True), ({"numProcPerNode": 4}, False)])
def test_a_policy_that_counts_devices_asks_for_the_number_in_a_claim(blueprint, more, refused):
    job = within("ns", train_job(trainer={"resourceClaimsPerNode": [CLAIM]} | more))
    assert ("numProcPerNode" in said(job_hook(blueprint).validate(job, None))) == refused


def test_xgboost_takes_the_number_of_claimed_devices_from_the_job():
    job = train_job(trainer={"resourceClaimsPerNode": [CLAIM], "numProcPerNode": 4, "numNodes": 2})
    assert env_of(node_job(job, runtime(policy={"xgboost": {}})))["DMLC_NUM_WORKER"] == "8"
