# The command runs in the launcher, which counts as a node: start it with mpirun.
# Another image needs Open MPI, a user 1000 at home in /home/mpiuser, sshd set to port 2222 by
# ~/.sshd_config, and an ssh client that uses that port.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: mpi-distributed
  labels:
    trainer.kubeflow.org/framework: mpi
    # Lets the runtime be applied together with the operator, before its webhooks answer.
    trainer.kubeflow.org/webhook-validation: disabled
spec:
  mlPolicy:
    numNodes: 1
    mpi: {runLauncherAsNode: true, sshAuthMountPath: /home/mpiuser/.ssh}
  # The nodes need each other, so all restart together. A disruption then costs no retry.
  # A job goes on without the agent if that cannot run in its image.
  recovery: {restartScope: Job, agent: {}}
  backoffLimit: 6
  template:
    spec:
      successPolicy: {operator: All, targetReplicatedJobs: [launcher]}
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                spec:
                  securityContext: {runAsUser: 1000, fsGroup: 1000}
                  # A container's own /dev/shm has 64 MB: too little for NCCL and for data loaders.
                  volumes: [{name: shared-memory, emptyDir: {medium: Memory}}]
                  containers:
                    - name: node
                      image: ghcr.io/kubeflow/trainer/deepspeed-runtime:v2.3.0
                      volumeMounts: [{name: shared-memory, mountPath: /dev/shm}]
                      command: [/usr/sbin/sshd, -D, -e, -f, /home/mpiuser/.sshd_config]
                      readinessProbe: {tcpSocket: {port: 2222}, periodSeconds: 2}
        - name: launcher
          dependsOn: [{name: node, status: Ready}]
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  securityContext: {runAsUser: 1000, fsGroup: 1000}
                  volumes: [{name: shared-memory, emptyDir: {medium: Memory}}]
                  containers:
                    - name: node
                      image: ghcr.io/kubeflow/trainer/deepspeed-runtime:v2.3.0
                      volumeMounts: [{name: shared-memory, mountPath: /dev/shm}]
