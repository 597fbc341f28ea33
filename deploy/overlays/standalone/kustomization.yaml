# Everything that an empty cluster needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - namespace.yaml
  - ../../../crds
  - ../../base/cluster
  - ../../base/manager
images:
  - name: localhost/training-operator
    newName: localhost/training-operator
    newTag: 0.3.0
