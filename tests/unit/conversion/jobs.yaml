# What the examples lack: roles that differ, other containers, and variables that refer to ours.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: crowded, namespace: team}
spec:
  nprocPerNode: "4"
  pytorchReplicaSpecs:
    Master:
      template: &crowded
        metadata: {labels: {team: vision}, annotations: {sidecar.istio.io/inject: "false"}}
        spec:
          hostNetwork: true
          nodeSelector: {pool: gpu}
          initContainers: [{name: fetch, image: example.org/fetch, args: ["--shard=$(RANK)"]}]
          containers:
            - {name: monitor, image: example.org/monitor}
            - name: pytorch
              image: example.org/train
              command: [torchrun, train.py]
              ports: [{name: pytorchjob-port, containerPort: 1234}]
              resources: {limits: {nvidia.com/gpu: 4}}
              env:
                - {name: PYTHONUNBUFFERED, value: "0"}
                - {name: RANK, value: "7"}
                - {name: URL, value: "tcp://$(MASTER_ADDR):$(MASTER_PORT)/$(PET_NODE_RANK)"}
    Worker: {replicas: 11, template: *crowded}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: big-master}
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          containers: [{name: pytorch, image: example.org/train, resources: {limits: {memory: 9Gi}}}]
    Worker:
      replicas: 11
      template:
        spec:
          initContainers: [{name: fetch, image: example.org/fetch, args: ["--shard=$(RANK)"]}]
          containers: [{name: pytorch, image: example.org/train}]
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: own-count}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - {name: pytorch, image: example.org/train, env: [{name: PET_NPROC_PER_NODE, value: "3"}]}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: derived-count}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: example.org/train
              env: [{name: PET_NPROC_PER_NODE, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: gpu-launcher}
spec:
  mainContainer: ranks
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
            - {name: mpi, image: example.org/mpi, command: [mpirun], resources: &gpus {limits: {nvidia.com/gpu: 2}}}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - {name: proxy, image: example.org/proxy}
            - {name: ranks, image: example.org/mpi, resources: *gpus}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: alone}
spec:
  runLauncherAsWorker: true
  slotsPerWorker: 8
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: mpi, image: example.org/mpi, command: [mpirun]}]}}
