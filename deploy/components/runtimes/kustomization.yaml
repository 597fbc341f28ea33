# The ClusterTrainingRuntimes that `training-operator run` also uses. Their CRD must exist already.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../training_operator/trainjob/runtimes
