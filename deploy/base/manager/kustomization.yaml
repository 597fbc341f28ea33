# What lives in the manager's own namespace. Nothing here is cluster-scoped.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - service-account.yaml
  - rbac.yaml
  - certificate.yaml
  - service.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - sdk-version.yaml
labels:
  - pairs:
      app.kubernetes.io/name: training-operator
    includeTemplates: true
