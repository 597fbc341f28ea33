apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - torch.yaml
  - jax.yaml
  - xgboost.yaml
  - mpi.yaml
