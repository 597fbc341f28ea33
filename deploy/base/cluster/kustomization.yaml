# The cluster-scoped part, other than the CRDs: the manager's and users' rights, and the webhooks.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manager.yaml
  - rbac.yaml
  - user-roles.yaml
  - webhooks.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
