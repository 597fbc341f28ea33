"""What to do about each reason in a job's status. `status` and the troubleshooting page show it.

A key lists the reasons that share a remedy, and `*` in one stands for any text. In a remedy,
KIND, JOB, NAMESPACE and POD stand for those of the job.
"""

from fnmatch import fnmatchcase

from training_operator.model.status import Failure

Table = dict[str, str]

_DESCRIBE = "`kubectl describe pod POD -n NAMESPACE`"
_RETRYING = "It is replaced for free, unless restartPolicy is Never."
_STUCK = (
    "The pod's node may be dead, or a finalizer holds the pod. Once sure that it no longer "
    "runs: `kubectl delete pod POD -n NAMESPACE --force`."
)
_HANG = (
    "No pod made progress in the time allowed. Look at the line at which the first ranks named "
    "stand. If the job is only slow, raise recovery.agent.hangTimeoutSeconds."
)
_STANDSTILL = (
    "The job stands still. Look at the line at which the first ranks named stand. If that is only "
    "a pause, this clears by itself. Otherwise suspend and resume the job to restart it."
)

WAITING: Table = {
    "QuotaExceeded": (
        "Raise the quota, free some of it, or ask for less; a quota on a resource also makes every "
        "container state its request. See `kubectl describe quota -n NAMESPACE`. "
        "The job then goes on by itself."
    ),
    "AdmissionRefused": (
        "A policy, a webhook or RBAC refused one of the job's objects, in the words given. "
        "Change the pod template or that rule. The operator keeps trying."
    ),
    "NameTaken": (
        "An object that is not the job's has a name that the job needs. "
        "Delete that object, or submit the job under another name."
    ),
    "WriteUndone": (
        "An admission webhook, a policy or another controller changes or deletes the object named. "
        "Exempt the job's objects from it. The operator keeps trying, every 15 s at the longest."
    ),
    "Restored": (
        "The job came back from a backup without its status, so it might train again over its "
        "results. If it should, run the command in the message. Otherwise delete or cancel it."
    ),
    "InvalidSpec": (
        "Correct the field that is named, or take back the edit. "
        "`training-operator render FILE` checks a manifest first."
    ),
    "PluginError": (
        "The kind's plugin raised an exception on this job. "
        "The manager's log has the traceback. Fix the plugin, or the field that upsets it."
    ),
    "InternalError": (
        "The operator has a bug that this job brings out. The job's pods are left as they are. "
        "Report the traceback in the manager's log, with the job's manifest."
    ),
    "NoVerdict": (
        "Nothing is left to run, yet the kind does not call the job a success. "
        "Fix the plugin's `succeeded`, or the field that it reads."
    ),
    "Unschedulable SchedulerError": (
        "No node fits the pod. Compare its requests, node selector, tolerations and claims with "
        f"the scheduler's words, or add nodes: {_DESCRIBE}."
    ),
    "SchedulingGated": (
        "A scheduling gate holds the pod, as when a queue has not admitted it. "
        f"Whatever set the gate lifts it: {_DESCRIBE}."
    ),
    "GangNotAdmitted": (
        "The gang's queue has no room for all its pods yet. Wait, raise the queue's share, or "
        "ask for less: `kubectl describe podgroup JOB -n NAMESPACE`."
    ),
    "PodGroupCRDMissing": (
        "Install the gang scheduler with its PodGroup CRD, or turn gang scheduling off: "
        "the manager's `--gang-scheduler-name`, or the runtime's podGroupPolicy."
    ),
    "ImagePullBackOff ErrImage* InvalidImageName ImageInspectError RegistryUnavailable": (
        "Check the image's name and tag, that the node can reach its registry, and the pod's "
        "imagePullSecrets. To change the image, submit the job again."
    ),
    "CreateContainerConfigError": (
        "Usually a Secret or ConfigMap that the container's environment names is missing, or "
        "lacks the key. Create it in the job's namespace, and the pod starts by itself."
    ),
    "FailedMount": (
        "A volume cannot be mounted. Create the Secret, ConfigMap or claim that is named, "
        "and the pod starts by itself."
    ),
    "CreateContainerError RunContainerError": (
        f"The node cannot start the container. Check its command, user and mounts: {_DESCRIBE}."
    ),
    "CrashLoopBackOff": (
        "A container keeps exiting. Read why: `kubectl logs POD -n NAMESPACE --previous`."
    ),
    "BackOff": (
        "The job goes on at the time given. The wait doubles with each quick "
        "failure, up to 5 minutes."
    ),
    "NodeNotReady": (
        "The pod's node has stopped reporting. With `recovery: {restartScope: Job}`, a job of "
        "several pods moves by itself. Otherwise bring the node back or, once sure that it is off, "
        "delete its Node or give it the taint node.kubernetes.io/out-of-service."
    ),
    "PodStuckTerminating": f"{_STUCK} recovery.forceDeleteAfterSeconds does that for you.",
    "SidecarStillRunning": (
        "The main container has ended, and another one keeps the pod running. Make that one exit "
        "too, or move it to initContainers with `restartPolicy: Always`, which Kubernetes stops."
    ),
    "Hang": (
        f"{_STANDSTILL} To have such a job restarted, set recovery.agent.hangTimeoutSeconds, and "
        "leave onHang at Restart."
    ),
    "AgentNotHeard": (
        "The job trains on, but without hang detection or restarts in place. Let its pods reach "
        "the manager's port 10443, which a NetworkPolicy may block. If a token was refused, check "
        "that the manager may read the API server's signing keys, and that the clocks agree."
    ),
    "FewerPods": (
        "The job trains without some of its pods, and grows back by itself when they have started. "
        "If they stay pending, add nodes or quota. If it makes no step, check that its command "
        "takes its size and rank from the variables."
    ),
    "SizeMismatch": (
        "The framework will not use the replicas that the job now has. Scale it back, or delete "
        "the old pods, or suspend and resume it. With `recovery: {restartScope: Job}` a resize "
        "restarts the job by itself. For an elastic job, change the bounds of its elasticPolicy."
    ),
    "RuntimeNotFound": (
        "Create the runtime, and the job starts by itself. To see those that exist: "
        "`kubectl get clustertrainingruntimes,trainingruntimes -n NAMESPACE`."
    ),
    "RuntimeUnreadable": (
        "Install the runtime's CRD and let the manager list it, or use a TrainingRuntime in the "
        "job's namespace."
    ),
    "InvalidSnapshot": (
        "The job's copy of its runtime was damaged. Have it taken again: "
        "`kubectl delete configmap JOB-runtime-snapshot -n NAMESPACE`."
    ),
    "JobSetCRDMissing": (
        "The job began as a JobSet. Install JobSet again, or submit the job anew to do without."
    ),
    "JobSetNotReconciled": (
        "JobSet's CRD is installed, but its controller does not answer. Start it, or remove the "
        "CRD and submit the job again."
    ),
    "ProgressCertificateMissing": (
        "Progress reports need the manager's webhook certificate. If this lasts more than a "
        "moment, read the manager's log."
    ),
}

POD_FAILURES: Table = {
    "Error": (
        "The program exited with an error. Read why in the failed attempt's log: "
        "`training-operator logs JOB -n NAMESPACE --previous`."
    ),
    "Hang": _HANG,
    "OOMKilled": (
        "The container used more memory than its limit. Raise resources.limits.memory, or use "
        "smaller batches or fewer data loader workers. A volume in memory counts too."
    ),
    "StartError ContainerCannotRun": (
        "The command could not be started. Check that the image has it as an executable. "
        "With recovery.agent, the image also needs python3, 3.8 or later, on its PATH."
    ),
    "Evicted TerminationByKubelet": (
        "The node ran short of memory or disk, or shut down. Request what the pod really uses, "
        f"ephemeral-storage included. {_RETRYING} An eviction for the pod's own ephemeral-storage "
        "limit or emptyDir sizeLimit counts as a retry: raise that limit."
    ),
    "Preempting PreemptionByScheduler": (
        f"A pod of higher priority took its place. Consider a priorityClassName. {_RETRYING}"
    ),
    "EvictionByEvictionAPI": f"The pod was evicted, as when its node is drained. {_RETRYING}",
    "NodeWarning": (
        "The pod's node has a fault or a termination notice, so the job saved and left it, for "
        "free. Tell whoever runs the cluster if the node stays that way."
    ),
    "NodeLost NodeShutdown Shutdown Terminated DeletionBy* ContainerStatusUnknown": (
        f"The pod's node shut down, was tainted or was lost. Check that node. {_RETRYING}"
    ),
    "NodeAffinity NodeName NodePorts TaintToleration TopologyAffinityError SMTAlignmentError "
    "Unexpected* UnknownReason InvalidNodeInfo VolumeAttachmentLimitExceeded OutOf*": (
        "The node turned the pod away after it was scheduled, often for an unhealthy GPU or "
        f"device plugin. Check that node. {_RETRYING}"
    ),
    "AppArmor SysctlForbidden PodOS* PodFeatureUnsupported PodLevelResourcesNotSupported "
    "InitContainerRestartPolicyForbidden SupplementalGroupsPolicyNotSupported": (
        "The node does not support something that the pod asks for. Remove it, or select nodes "
        f"that support it. {_RETRYING}"
    ),
    "Deleted Disrupted": f"Something other than the operator removed the pod. {_RETRYING}",
    "DeadlineExceeded": "The pod ran past its activeDeadlineSeconds. Raise or remove that.",
    "BackoffLimitExceeded": (
        "The batch Job that ran the pod used up its retries. Its events say more: "
        "`kubectl describe job -n NAMESPACE`."
    ),
}

# For an Error or a Hang, these take the place of the reason's remedy.
CATEGORIES: Table = {
    "Program": (
        "The fault is in the code, its data or its settings, and would come again on any node. "
        "Start at the last place in the message. "
        "`training-operator logs JOB -n NAMESPACE --previous` has what the rank printed."
    ),
    "OutOfMemory": (
        "Use smaller batches, activation checkpointing or a sharded model. If the message names "
        "shared memory, use fewer data loader workers or a larger /dev/shm."
    ),
    "Device": (
        "A GPU has failed, so its pod is replaced. Have the node checked, and cordon it meanwhile."
    ),
    "Network": (
        "A connection failed. If no rank is named, none was seen to fail by itself: check the "
        "network between the nodes. Otherwise check the address or the port in the message."
    ),
    "Node": "Check the node's disks, mounts and driver, and the free space on the job's volumes.",
}

FAILED: Table = {
    "ReplicaFailed": (
        "A pod failed, and its restartPolicy, a failure rule or agent.failFast allows no retry. To "
        "retry, use restartPolicy OnFailure or ExitCode, or recovery.failureRules."
    ),
    "BackoffLimitExceeded": (
        "Fix the failure, or raise backoffLimit if it may pass, and submit the job again."
    ),
    "DeadlineExceeded": "Raise or remove activeDeadlineSeconds, and submit the job again.",
    "Cancelled": (
        "It was stopped on request. To run it again: `training-operator rerun JOB -n NAMESPACE`."
    ),
    "StartTimeout": (
        "Not all pods started in time. Remove what held them up, or raise "
        "recovery.startTimeoutSeconds, and submit the job again."
    ),
    "InvalidSpec *FailedValidation": (
        "Correct the field that is named, delete the job and submit it again. "
        "`training-operator render FILE` checks a manifest first."
    ),
    "TrainingRuntimeNotSupported": (
        "runtimeRef must name a ClusterTrainingRuntime or a TrainingRuntime of the group "
        "trainer.kubeflow.org. Correct it, and submit the job again."
    ),
    "FailedJobs": (
        "One of the TrainJob's batch Jobs failed. To retry, set spec.recovery and "
        "spec.backoffLimit, or give the runtime a failurePolicy."
    ),
    "ReachedMaxRestarts": (
        "The TrainJob used up its restarts. Fix the failure, or raise failurePolicy.maxRestarts "
        "in the runtime, and submit it again."
    ),
    "FailJobSetFailurePolicyAction": (
        "A rule in the runtime's failurePolicy ends the job on this failure. "
        "Fix the failure, or change the rule."
    ),
}

FINDINGS: Table = {
    "SlowRank": (
        "Every rank waits for this one in each step. In loading, check its node's storage and "
        "CPUs, and its share of the data. Elsewhere, check for larger batches, or for other work "
        "or throttling on that node. To leave the node, cordon it and delete the pod."
    ),
    "NotResuming": (
        "Have the script load its latest checkpoint when it starts, from a directory that outlives "
        "its pods. If it does, no checkpoint had been saved yet: save more often."
    ),
    "LossNotFinite": (
        "The steps since then are probably in vain. Go back to a checkpoint from before. "
        "Lower the learning rate, clip gradients, use bfloat16 in place of float16, or look for "
        "bad samples."
    ),
}

SUSPENDED = (
    "If a queue such as Kueue suspended the job, it resumes the job on admitting it. "
    "Otherwise run `training-operator resume KIND/JOB -n NAMESPACE`."
)
DELETED = "It goes by itself once its pods have stopped, unless another controller holds it."
NOT_PICKED_UP = (
    "Check that a manager is running, watches this namespace and has this kind enabled, "
    "and that managedBy does not name another controller. Then read the manager's log."
)
OUTDATED_CRD = (
    "The operator runs, but the kind's CRD is from an older release and cannot hold the status. "
    "Apply this release's: `kubectl apply -k crds`. The job then goes on by itself."
)
ANY_OTHER = "The job's events may say more: `kubectl describe KIND JOB -n NAMESPACE`."

_HANG_UNDER_RUN = (
    "Look at the line at which the first ranks named stand. If the job is only slow, raise "
    "--hang-timeout."
)
# For a job that `run` made of a script or a command, these name its flags in place of YAML fields.
WAITING_UNDER_RUN: Table = {
    "Unschedulable SchedulerError": (
        "No node fits the pod. Compare --gpus, --cpus, --memory, --node-selector and the job's "
        f"claims with the scheduler's words, or add nodes: {_DESCRIBE}."
    ),
    "QuotaExceeded": (
        "Raise the quota, or ask for less with --nodes, --gpus, --cpus and --memory; a quota may "
        "also require the last two. See `kubectl describe quota -n NAMESPACE`."
    ),
    "ImagePullBackOff ErrImage* InvalidImageName ImageInspectError RegistryUnavailable": (
        "Check --image, and that the node may pull from its registry. To change it, cancel the "
        "job and run it again."
    ),
    "PodStuckTerminating": _STUCK,
    "Hang": f"{_STANDSTILL} With --hang-timeout, such a job is restarted by itself.",
}
POD_FAILURES_UNDER_RUN: Table = {
    "Hang": _HANG_UNDER_RUN,
    "OOMKilled": "Raise --memory, or use smaller batches or fewer data loader workers.",
    "StartError ContainerCannotRun": "Check that the --image has python3, 3.8 or later.",
    "Evicted TerminationByKubelet": (
        "The node ran short of memory or disk, or shut down. Give --memory what a pod really uses."
    ),
    "Preempting PreemptionByScheduler": "A pod of higher priority took its place.",
}
_GO_ON = "Add --continue-from JOB to keep its checkpoints."
FAILED_UNDER_RUN: Table = {
    "ReplicaFailed": f"Fix the failure, and run it again. {_GO_ON}",
    "BackoffLimitExceeded": (
        f"Fix the failure, or raise --retries if it may pass, and run it again. {_GO_ON}"
    ),
    "DeadlineExceeded": f"Raise or drop --time, and run it again. {_GO_ON}",
}
MISSING_MODULE_UNDER_RUN = (
    "Install a package with --pip PACKAGE, or choose an --image that has it. A module of your own "
    "must be in the project (see --workdir), and on the path: use python -m, or --env PYTHONPATH=."
)

NO_PYTHON = (
    "Use an image that has python3, 3.8 or later, on its PATH, or set "
    "recovery.agent.enabled: false."
)

NOT_A_PODS_FAULT = ("DeadlineExceeded", "StartTimeout", "InvalidSpec", "Cancelled")
"""These causes have nothing to do with the last pod that failed."""


def look_up(table: Table, reason: str) -> str | None:
    for reasons, remedy in table.items():
        if any(fnmatchcase(reason, pattern) for pattern in reasons.split()):
            return remedy
    return None


def for_pod(failure: Failure, *, by_run: bool) -> str:
    if by_run and failure.message.startswith("ModuleNotFoundError"):
        return MISSING_MODULE_UNDER_RUN
    if failure.reason in ("Error", "Hang") and failure.category in CATEGORIES:
        return CATEGORIES[failure.category]
    remedy = look_up(POD_FAILURES, failure.reason) or ANY_OTHER
    if not by_run:
        return remedy
    return look_up(POD_FAILURES_UNDER_RUN, failure.reason) or remedy.replace(f" {_RETRYING}", "")


def while_waiting(reason: str, failure: Failure | None, *, by_run: bool) -> str:
    remedy = look_up(WAITING | WAITING_UNDER_RUN if by_run else WAITING, reason) or ANY_OTHER
    if failure and reason == "BackOff":
        return f"{remedy}\n{for_pod(failure, by_run=by_run)}"
    return remedy


def after_failing(cause: str, failure: Failure | None, *, by_run: bool, on_claim: bool) -> str:
    remedy = look_up(FAILED | FAILED_UNDER_RUN if by_run else FAILED, cause) or ANY_OTHER
    if not on_claim:
        remedy = remedy.removesuffix(f" {_GO_ON}")
    if not failure or cause in NOT_A_PODS_FAULT:
        return remedy
    advice = for_pod(failure, by_run=by_run)
    # No retry brings a missing module.
    return advice if advice == MISSING_MODULE_UNDER_RUN else f"{advice}\n{remedy}"
