# Pass the JAX_* variables to jax.distributed.initialize.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: jax-distributed
  labels:
    trainer.kubeflow.org/framework: jax
    # Lets the runtime be applied together with the operator, before its webhooks answer.
    trainer.kubeflow.org/webhook-validation: disabled
spec:
  mlPolicy: {numNodes: 1, jax: {}}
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
                      image: nvcr.io/nvidia/jax:25.10-py3
                      volumeMounts: [{name: shared-memory, mountPath: /dev/shm}]
