# Lets the manager run jobs in one namespace, which the including kustomization names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
