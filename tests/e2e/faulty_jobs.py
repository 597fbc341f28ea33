"""Jobs of three torchrun pods that run programs/faulty_training.py."""

from pathlib import Path

from tests.e2e import environments
from tests.support.manager import pytorch_job
from tests.support.trainjobs import train_job
from training_operator.trainjob.runtimes import shipped_runtimes

SCRIPT = (Path(__file__).parent / "programs/faulty_training.py").read_text()
RANKS = 3


def torchrun(*faults):
    return ["torchrun", "--no-python", "python", "-c", SCRIPT, *faults]


def pytorch_job_of(jobs, command, recovery, name="job", workers=RANKS - 1):
    job = pytorch_job(jobs.namespace, name, workers=workers)
    if not workers:
        del job["spec"]["pytorchReplicaSpecs"]["Worker"]
    job["spec"] |= {"nprocPerNode": "1", "runPolicy": {"backoffLimit": 6, "recovery": recovery}}
    for role in job["spec"]["pytorchReplicaSpecs"].values():
        role["restartPolicy"] = "OnFailure"
        role["template"]["spec"]["containers"][0]["command"] = command
    return job


def apply_pytorch_job(jobs, command, recovery, name="job"):
    return jobs.apply([pytorch_job_of(jobs, command, recovery, name)], environments.PYTORCH)


def apply_train_job(jobs, command, recovery):
    torch = [r for r in shipped_runtimes() if r["metadata"]["name"] == "torch-distributed"]
    jobs.apply(torch, environments.PYTORCH)
    trainer = {"numNodes": RANKS, "numProcPerNode": 1, "command": command}
    job = train_job("job", trainer=trainer, recovery=recovery)
    job["spec"]["runtimeRef"] = {"name": "torch-distributed"}
    return jobs.apply([job])


def crash(jobs, pod, at=0.0):
    """Has the fault `told` happen at this time."""
    jobs.kubectl("exec", pod, "--", "sh", "-c", f"echo {at} > /tmp/crash-at")
