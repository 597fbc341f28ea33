"""The ways in which users start two ranks, and the job that each needs."""

from dataclasses import dataclass, replace
from pathlib import Path

from tests.e2e import environments
from tests.e2e.environments import Environment
from tests.workloads import catalog as projects
from training_operator.frameworks.jax import JAX as JAXJob
from training_operator.frameworks.mpi.plugin import MPI as MPIJob
from training_operator.frameworks.pytorch import PyTorch as PyTorchJob

RANKS = 2
PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Order:
    """Where the fault strikes, and who is heard first."""

    culprit: int
    pods: int
    last: bool
    """Whether the culprit is heard after its peer."""

    def __str__(self) -> str:
        return f"rank{self.culprit}-{self.pods}pod-{'last' if self.last else 'first'}"


ONE_POD_OR_TWO = (Order(1, 1, last=True), Order(0, 2, last=True), Order(1, 2, last=False))
MOSTLY_ONE_POD = (Order(1, 1, last=False), Order(0, 1, last=True), Order(1, 2, last=True))
TWO_PODS = (Order(1, 2, last=True), Order(0, 2, last=False), Order(0, 2, last=True))


@dataclass(frozen=True)
class Launcher:
    name: str
    command: str
    """For bash, which makes way for a single program and stays for a script."""
    environment: Environment | None
    """None takes the programs on PATH."""
    orders: tuple[Order, ...] = ONE_POD_OR_TWO
    framework: type = PyTorchJob
    project: projects.Project | None = None

    @property
    def is_torchrun(self) -> bool:
        return self.name == "torchrun" or bool(self.project and self.framework is PyTorchJob)

    def running(self, command: str) -> "Launcher":
        return replace(self, command=command)

    def pod_of(self, rank: int, pods: int) -> str:
        return f"job-worker-{rank * pods // RANKS}"

    def manifest(self, pods: int, directory: Path, run_policy: dict) -> dict:
        framework, per_pod = self.framework, RANKS // pods
        main = {"name": framework.container or "mpi", "image": "none", "workingDir": str(directory)}
        trainer = main | {"command": ["bash", "-c", self.command]}
        if framework is MPIJob:
            roles, spec = (
                {"Launcher": (1, trainer), "Worker": (pods, main)},
                {"slotsPerWorker": per_pod},
            )
        else:
            roles = {"Worker": (pods, trainer)}
            spec = {"nprocPerNode": str(per_pod)} if framework is PyTorchJob else {}
        replicas = {
            role: {"replicas": count, "template": {"spec": {"containers": [container]}}}
            for role, (count, container) in roles.items()
        }
        return {
            "apiVersion": "kubeflow.org/v1",
            "kind": framework.kind,
            "metadata": {"name": "job", "namespace": "default"},
            "spec": spec | {framework.replicas_field: replicas, "runPolicy": run_policy},
        }


_JAX_VARIABLES = (
    "JAX_COORDINATOR_ADDRESS=$COORDINATOR_ADDRESS:$COORDINATOR_PORT"
    " JAX_NUM_PROCESSES=$NUM_PROCESSES JAX_PROCESS_ID=$PROCESS_ID"
)

TORCHRUN = Launcher("torchrun", "torchrun train.py", environments.PYTORCH_TOOLS)
NO_LAUNCHER = Launcher("python", "python train.py", environments.PYTORCH_TOOLS, TWO_PODS)
SPAWN = Launcher("spawn", "python train_spawn.py", environments.PYTORCH_TOOLS, MOSTLY_ONE_POD)
# Accelerate starts several processes on CPUs only with MPI. --multi_gpu works without a GPU.
ACCELERATE = Launcher(
    "accelerate",
    "accelerate launch --multi_gpu --num_processes 2 --num_machines $PET_NNODES"
    " --machine_rank $RANK --main_process_ip $MASTER_ADDR --main_process_port $MASTER_PORT"
    " --same_network train_accelerate.py",
    environments.PYTORCH_LIBRARIES,
    MOSTLY_ONE_POD,
)
DEEPSPEED = Launcher(
    "deepspeed",
    'for n in `seq $PET_NNODES`; do echo "pod-$n slots=$PET_NPROC_PER_NODE"; done > $TMPDIR/hosts;'
    " deepspeed --hostfile $TMPDIR/hosts --no_ssh --node_rank $RANK --master_addr $MASTER_ADDR"
    " --master_port $MASTER_PORT train.py",
    environments.PYTORCH_TOOLS,
    MOSTLY_ONE_POD,
)
LIGHTNING = Launcher(
    "lightning",
    "NODE_RANK=$RANK python train_lightning.py",
    environments.PYTORCH_LIBRARIES,
    MOSTLY_ONE_POD,
)
JAX = Launcher("jax", f"{_JAX_VARIABLES} python train_jax.py", environments.JAX, TWO_PODS, JAXJob)
MPIRUN = Launcher(
    "mpirun", "mpirun python -m mpi4py train_mpi.py", environments.MPI, ONE_POD_OR_TWO, MPIJob
)


def of_project(project: projects.Project) -> Launcher:
    command, framework = project.command.format(output="$PWD/output"), PyTorchJob
    if project is projects.JAX:
        command, framework = f"{_JAX_VARIABLES} {command}", JAXJob
    name = f"project-{project.name}"
    return Launcher(name, command, project.environment, TWO_PODS[:2], framework, project)
