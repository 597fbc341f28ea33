from tests.support.manager import PYTORCH_JOBS, pytorch_job
from training_operator.kube.resources import Resource
from training_operator.testing.waiting import eventually

MPI_JOBS = Resource("kubeflow.org", "v1", "MPIJob", "mpijobs")


async def test_mpi_operators_series_count_only_mpijobs(operator, client, namespace, kubelet):
    value = operator.manager.registry.get_sample_value
    launcher = {"template": {"spec": {"containers": [{"name": "mpi", "image": "none"}]}}}
    launcher["restartPolicy"] = "Never"
    await client.create(PYTORCH_JOBS, pytorch_job(namespace))
    await kubelet.pods("job", count=2)
    for name, end in (("good", kubelet.succeed), ("bad", kubelet.fail)):
        mpi = {"kind": "MPIJob", "spec": {"mpiReplicaSpecs": {"Launcher": launcher}}}
        await client.create(MPI_JOBS, pytorch_job(namespace, name) | mpi)
        await end(*await kubelet.pods(name, count=1))

    def counts():
        return [value(f"mpi_operator_jobs_{s}_total") for s in ("created", "successful", "failed")]

    await eventually(lambda: counts() == [2, 1, 1])
    info = {"launcher": "good-launcher", "namespace": namespace}
    assert value("mpi_operator_job_info", info) == value("mpi_operator_is_leader") == 1
    await client.delete(MPI_JOBS, namespace, "good")
    await eventually(lambda: value("mpi_operator_job_info", info) is None)
