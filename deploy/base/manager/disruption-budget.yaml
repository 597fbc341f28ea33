apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: training-operator
spec:
  maxUnavailable: 1
  # A replica that is not ready serves nobody, and must not hold up the drain of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      control-plane: kubeflow-training-operator
