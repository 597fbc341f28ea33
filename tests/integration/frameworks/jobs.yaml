# Jobs of every kind. upstream.json holds what the Go operators made of them.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: pytorch}
spec:
  nprocPerNode: "4"
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pytorch {spec: {containers: [{name: pytorch, image: train}]}}
    Worker: {replicas: 1, template: *pytorch}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: pytorch-elastic}
spec:
  elasticPolicy:
    minReplicas: 1
    maxReplicas: 3
    maxRestarts: 5
    rdzvId: run
    rdzvConf: [{key: timeout, value: "60"}]
    metrics:
      - type: Resource
        resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: pytorch, image: train}]}}
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: tensorflow, labels: {team: vision}}
spec:
  tfReplicaSpecs:
    Chief:
      template:
        metadata: {labels: {tier: chief}, annotations: {note: kept}}
        spec:
          containers:
            - {name: proxy, image: proxy}
            - {name: tensorflow, image: train, env: [{name: TF_CONFIG, value: overridden}]}
    ps:
      template:
        spec:
          containers:
            - name: tensorflow
              image: train
              ports: [{name: tfjob-port, containerPort: 3333}, {name: http, containerPort: 80}]
    Worker:
      replicas: 2
      restartPolicy: ExitCode
      template: {spec: {containers: [{name: tensorflow, image: train}]}}
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: tensorflow-dynamic}
spec:
  enableDynamicWorker: true
  successPolicy: AllWorkers
  tfReplicaSpecs:
    PS:
      template: &tensorflow {spec: {containers: [{name: tensorflow, image: train}]}}
    Evaluator: {template: *tensorflow}
    Worker: {replicas: 2, template: *tensorflow}
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata: {name: xgboost}
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template: &xgboost {spec: {containers: [{name: xgboost, image: train}]}}
    Worker: {replicas: 2, template: *xgboost}
---
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata: {name: paddle}
spec:
  paddleReplicaSpecs:
    Master:
      template: &paddle {spec: {containers: [{name: paddle, image: train}]}}
    Worker: {replicas: 2, template: *paddle}
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata: {name: jax}
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: jax, image: train}, {name: proxy, image: proxy}]}}
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: mpi-exec}
spec:
  slotsPerWorker: 2
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: mpi, image: train, command: [mpirun, train]}]}}
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: mpi, image: train}]}}
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: mpi-exec-gpu}
spec:
  mainContainer: mpi
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          serviceAccountName: trainer
          containers:
            - name: mpi
              image: train
              env: [{name: I_MPI_HYDRA_BOOTSTRAP, value: ssh}]
              resources: {limits: {example.com/gpu: 1}}
    Worker:
      replicas: 1
      template: {spec: {containers: [{name: mpi, image: train, command: [serve]}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi-ssh}
spec:
  slotsPerWorker: 2
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: mpi, image: train, command: [mpirun, train]}]}}
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: mpi, image: train}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi-ssh-intel}
spec:
  mpiImplementation: Intel
  runLauncherAsWorker: true
  launcherCreationPolicy: WaitForWorkersReady
  sshAuthMountPath: /home/user/.ssh
  runPolicy: {backoffLimit: 2}
  mpiReplicaSpecs:
    Launcher:
      restartPolicy: Never
      template: {spec: {hostNetwork: true, containers: [{name: mpi, image: train}]}}
    Worker:
      replicas: 1
      template:
        spec:
          dnsConfig: {searches: [example.com]}
          containers: [{name: mpi, image: train, args: [sshd]}]
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi-ssh-mpich}
spec:
  mpiImplementation: MPICH
  mpiReplicaSpecs:
    Launcher:
      template: &mpi {spec: {containers: [{name: mpi, image: train}]}}
    Worker: {replicas: 1, template: *mpi}
