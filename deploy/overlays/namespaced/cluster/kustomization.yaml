# What the cluster's administrator applies for a namespaced manager: its PriorityClass, and the
# right to check who reads its metrics. None of it gives access to any namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manager.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
