# For a Kubeflow platform, which owns the namespace and aggregates its users' roles.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - ../../../crds
  - ../../base/cluster
  - ../../base/manager
  - user-roles.yaml
  - application.yaml
images:
  - name: localhost/training-operator
    newName: localhost/training-operator
    newTag: 0.3.0
