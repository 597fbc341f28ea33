# Written by `make generate`. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-metrics-auth
  labels:
    app.kubernetes.io/name: training-operator
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-operator-metrics-auth
  labels:
    app.kubernetes.io/name: training-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: training-operator-metrics-auth
subjects:
- kind: ServiceAccount
  name: training-operator
  namespace: kubeflow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-metrics-reader
  labels:
    app.kubernetes.io/name: training-operator
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
