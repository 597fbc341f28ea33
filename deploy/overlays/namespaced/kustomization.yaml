# Roles only: nothing here is cluster-scoped. The namespaces, the CRDs and the objects of
# ./cluster must exist already.
# It has no admission webhooks, and cannot read ClusterTrainingRuntimes, PriorityClasses or
# RuntimeClasses. docs/install.md says what follows from that.
#
# Each namespace with jobs needs a directory under `resources` and a flag under `patches`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/manager
  - team-a
  - team-b
patches:
  - target: {kind: Deployment, name: training-operator}
    patch: |
      - {op: replace, path: /spec/template/spec/priorityClassName, value: training-operator-kubeflow}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --namespace=team-a}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --namespace=team-b}
images:
  - name: localhost/training-operator
    newName: localhost/training-operator
    newTag: 0.3.0
