"""Jobs written with the kubeflow-training SDK's own models."""

from kubeflow import training
from kubernetes import client as k8s

# By kind: the prefix of its replica map, its container, and its lead role.
KINDS = {
    "PyTorchJob": ("pytorch", "pytorch", "Master"),
    "TFJob": ("tf", "tensorflow", "Chief"),
    "XGBoostJob": ("xgb", "xgboost", "Master"),
    "PaddleJob": ("paddle", "paddle", "Master"),
    "JAXJob": ("jax", "jax", "Worker"),
    "MPIJob": ("mpi", "mpi", "Launcher"),
}


def model(kind, image="train"):
    """A job named `j`. Its lead prints a line and ends; a worker beside it runs on."""
    prefix, name, lead = KINDS[kind]

    def replicas(script):
        container = k8s.V1Container(name=name, image=image, command=["sh", "-c", script])
        pod = k8s.V1PodSpec(containers=[container], termination_grace_period_seconds=1)
        return training.KubeflowOrgV1ReplicaSpec(
            replicas=1, template=k8s.V1PodTemplateSpec(spec=pod)
        )

    roles = {"Worker": replicas("sleep 600"), lead: replicas('echo "hello from $HOSTNAME"')}
    spec = getattr(training, f"KubeflowOrgV1{kind}Spec")(
        **{f"{prefix}_replica_specs": roles}, run_policy=training.KubeflowOrgV1RunPolicy()
    )
    return getattr(training, f"KubeflowOrgV1{kind}")(
        api_version="kubeflow.org/v1", kind=kind, metadata=k8s.V1ObjectMeta(name="j"), spec=spec
    )
