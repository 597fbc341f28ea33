# Start the code with torchrun, which takes its options from the PET_* variables.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: torch-distributed
  labels:
    trainer.kubeflow.org/framework: torch
    # Lets the runtime be applied together with the operator, before its webhooks answer.
    trainer.kubeflow.org/webhook-validation: disabled
spec:
  mlPolicy: {numNodes: 1, torch: {}}
  # The nodes need each other, so all restart together. A disruption then costs no retry.
  # A job goes on without the agent if that cannot run in its image.
  recovery: {restartScope: Job, agent: {}}
  backoffLimit: 6
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  # A container's own /dev/shm has 64 MB: too little for NCCL and for data loaders.
                  volumes: [{name: shared-memory, emptyDir: {medium: Memory}}]
                  containers:
                    - name: node
                      image: docker.io/pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime
                      volumeMounts: [{name: shared-memory, mountPath: /dev/shm}]
