"""Every image that the operator can make a cluster pull, other than its own."""

from training_operator.frameworks.mpi.over_exec import DELIVERY_IMAGE
from training_operator.frameworks.pytorch_init import InitContainer
from training_operator.trainjob.runtimes import shipped_runtimes

HELPER_IMAGES = {
    "pytorch-init-container-image": InitContainer.image,
    "mpi-kubectl-delivery-image": DELIVERY_IMAGE,
}
"""By the manager's flag that replaces each."""


def all_images() -> list[str]:
    of_runtimes = {
        container["image"]
        for runtime in shipped_runtimes()
        for job in runtime["spec"]["template"]["spec"]["replicatedJobs"]
        for container in job["template"]["spec"]["template"]["spec"]["containers"]
    }
    return sorted({*HELPER_IMAGES.values(), *of_runtimes})
