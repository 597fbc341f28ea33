apiVersion: v1
kind: ServiceAccount
metadata:
  name: training-operator
  namespace: kubeflow  # Kustomize finds the references to it by this, when an overlay moves it
