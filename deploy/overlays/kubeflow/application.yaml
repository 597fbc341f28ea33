apiVersion: app.k8s.io/v1beta1
kind: Application
metadata:
  name: training-operator
  labels:
    app.kubernetes.io/name: training-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: training-operator
  componentKinds:
    - {group: apps, kind: Deployment}
    - {group: policy, kind: PodDisruptionBudget}
    - {group: core, kind: Service}
    - {group: core, kind: ServiceAccount}
  descriptor:
    type: training-operator
    description: Runs distributed training jobs
    keywords: [training, pytorch, tensorflow, jax, xgboost, mpi]
