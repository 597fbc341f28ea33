# The identity that the ServiceMonitor gives to any Prometheus. It may only get /metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: training-operator-monitoring
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
---
# Kubernetes fills in the token.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: training-operator-monitoring
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
  annotations:
    kubernetes.io/service-account.name: training-operator-monitoring
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-monitoring
  labels:
    app.kubernetes.io/name: training-operator
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-operator-monitoring
  labels:
    app.kubernetes.io/name: training-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-operator-monitoring}
subjects:
  - {kind: ServiceAccount, name: training-operator-monitoring, namespace: kubeflow}
