# The cluster-scoped part, other than the CRDs: rights in every namespace, and the webhooks.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - webhooks.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
