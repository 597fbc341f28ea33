"""A real kubelet stops the pods that outlive a job, and keeps their logs."""

SERVES = "trap 'sleep 3; echo stopped in order; exit 0' TERM; while :; do sleep 0.2; done"
SCRIPTS = {
    "Chief": "until [ -e /tmp/go ]; do sleep 0.2; done",
    "Worker": "until [ -e /tmp/go ]; do sleep 0.2; done; echo saved",
    "PS": SERVES,
    "Evaluator": SERVES,
}


async def test_a_parameter_server_is_stopped_after_the_last_worker_and_keeps_its_log(jobs):
    def role(script):
        main = {
            "name": "tensorflow",
            "image": jobs.cluster.busybox,
            "command": ["sh", "-c", script],
        }
        return {"template": {"spec": {"containers": [main]}}}

    def phases():
        pods = jobs.get("pods")["items"]
        return {pod["metadata"]["name"].split("-")[1]: pod["status"]["phase"] for pod in pods}

    def release(pod):  # The container's end may take this command with it.
        jobs.kubectl("exec", pod, "--", "touch", "/tmp/go", check=False)

    spec = {"tfReplicaSpecs": {name: role(script) for name, script in SCRIPTS.items()}}
    head = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "end"}}
    job = jobs.apply([head | {"spec": spec}])
    await jobs.until(lambda: [*phases().values()] == ["Running"] * 4)

    release("end-chief-0")
    await jobs.reaches(job)
    release("end-worker-0")

    ended = {"chief": "Succeeded", "worker": "Succeeded", "ps": "Failed", "evaluator": "Running"}
    await jobs.until(lambda: phases() == ended)
    assert jobs.get("pod", "end-ps-0")["status"]["reason"] == "DeadlineExceeded"
    assert (jobs.logs("end-worker-0"), jobs.logs("end-ps-0")) == ("saved\n", "stopped in order\n")
    assert len(jobs.get("services")["items"]) == 4
    await jobs.reaches(job)
