# A manager whose cluster-scoped names are not those of Kubeflow's operators. It has no kinds until
# some of components/kinds add them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manager
  - manager.yaml
  - rbac.yaml
  - webhooks.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
patches:
  # A manager that is given no kinds would run them all.
  - target: {kind: Deployment, name: training-operator}
    patch: |
      - {op: replace, path: /spec/replicas, value: 0}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-configuration-prefix=staged.}
      - {op: replace, path: /spec/template/spec/priorityClassName, value: training-operator-staged}
