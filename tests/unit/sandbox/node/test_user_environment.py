"""Which of the user's variables reach a pod in the sandbox."""

from urllib.request import proxy_bypass_environment

from training_operator.sandbox.cluster import claims_directory
from training_operator.sandbox.node.user_environment import for_pods


def test_only_the_variables_that_would_mislead_a_pod_are_left_out():
    kept = {"OMP_NUM_THREADS": "1", "LORA_RANK": "8", "TRAINING_DATA": "a", "LD_PRELOAD": "b.so"}
    misleading = ("LOCAL_RANK", "SLURM_PROCID", "GLOO_SOCKET_IFNAME", "KUBERNETES_SERVICE_HOST")
    assert for_pods(kept | dict.fromkeys(misleading, "1")) == kept


def test_a_proxy_serves_downloads_and_not_the_report_server():
    env = for_pods({"HTTPS_PROXY": "http://proxy:3128", "NO_PROXY": "mirror"})
    assert env["HTTPS_PROXY"] == "http://proxy:3128"
    hosts = ("127.0.0.2:8443", "job-0.default.svc", "mirror", "example.org")
    direct = [proxy_bypass_environment(host, {"no": env["no_proxy"]}) for host in hosts]
    assert direct == [True, True, True, False]


def test_each_working_directory_has_its_own_claims(tmp_path, monkeypatch):
    places = []
    for parent in "aba":
        (directory := tmp_path / parent / "project").mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(directory)
        places.append(claims_directory())
    assert places[0] == places[2] != places[1]
