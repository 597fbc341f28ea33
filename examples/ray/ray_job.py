"""RayJob: a Ray cluster of a head and groups of workers, and a submitter that runs one job."""

import json
from typing import Annotated, Any

from training_operator import (
    Column,
    Env,
    Framework,
    Job,
    JobSpec,
    Model,
    Port,
    Progress,
    Replica,
    Role,
)


class RaySpec(JobSpec):
    """A Ray cluster that lasts as long as its job."""

    entrypoint: list[str]
    """The command that the job runs on the head."""


class RayStatus(Model):
    dashboard_url: Annotated[str | None, Column("Dashboard")] = None
    """Where Ray's dashboard and its job API are, while the head is ready."""
    workers: Annotated[int, Column("Workers", wide=True)] = 0
    """How many workers are running, in all groups."""


RayJob = Job[RaySpec]
HEAD_PORTS = [Port("gcs", 6379), Port("dashboard", 8265), Port("agent", 52365)]


class Ray(Framework[RaySpec]):
    group = "example.com"
    kind = "RayJob"
    roles = (  # The first leads: the job runs and succeeds as its submitter does.
        Role("Submitter", required=True, min_replicas=1, max_replicas=1),
        Role("Head", required=True, min_replicas=1, max_replicas=1, ports=HEAD_PORTS),
        Role("Worker", any_name=True, restart_policy="OnFailure"),
    )

    def env(self, job: RayJob, replica: Replica) -> Env:
        return {"POD_IP": {"fieldRef": {"fieldPath": "status.podIP"}}, "PYTHONUNBUFFERED": 1}

    def customize(self, job: RayJob, replica: Replica, pod: dict[str, Any]) -> None:
        """Sets the command. A container's `args` are further options of `ray start`."""
        main = pod["spec"]["containers"][0]
        start = ["ray", "start", "--block", "--node-ip-address=$(POD_IP)"]
        gcs, dashboard, agent = (job.port("Head", port.name) for port in HEAD_PORTS)
        if replica.role == "Submitter":
            main["command"] = ["ray", "job", "submit", f"--address={dashboard_url(job)}"]
            main["args"] = [*main.get("args", ()), "--", *job.spec.entrypoint]
        elif replica.role == "Head":
            main["command"] = [*start, "--head", f"--port={gcs}", "--dashboard-host=0.0.0.0"]
            main["command"] += [f"--dashboard-port={dashboard}"]
            main["command"] += [f"--dashboard-agent-listen-port={agent}"]
            # The agent, which runs the job, is the last part of the head to start.
            probe = {"httpGet": {"path": "/api/local_raylet_healthz", "port": agent}}
            main.setdefault("readinessProbe", probe | {"periodSeconds": 2, "timeoutSeconds": 5})
        else:
            # A task picks a group by asking for the resource of its name.
            resources = f"--resources={json.dumps({replica.role: 1})}"
            main["command"] = [*start, f"--address={job.address('Head')}:{gcs}", resources]

    def may_start(self, job: RayJob, role: str, progress: Progress) -> bool:
        return role == "Head" or bool(progress.ready["Head"])

    def status(self, job: RayJob, progress: Progress) -> RayStatus:
        if not job.active:
            return RayStatus()
        return RayStatus(
            dashboard_url=dashboard_url(job) if progress.ready["Head"] else None,
            workers=sum(len(progress.running[group]) for group in job.roles("Worker")),
        )


def dashboard_url(job: RayJob) -> str:
    return f"http://{job.address('Head')}:{job.port('Head', 'dashboard')}"
