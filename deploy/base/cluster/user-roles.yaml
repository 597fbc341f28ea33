# Written by `make generate`. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - mpijobs
  - mxjobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs/scale
  - jaxjobs/status
  - mpijobs/status
  - mxjobs/status
  - paddlejobs/scale
  - paddlejobs/status
  - pytorchjobs/scale
  - pytorchjobs/status
  - tfjobs/status
  - xgboostjobs/status
  verbs:
  - get
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainingruntimes
  - trainjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs/status
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - mpijobs
  - mxjobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs/scale
  - paddlejobs/scale
  - pytorchjobs/scale
  verbs:
  - update
  - patch
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-view-cluster-runtimes
rules:
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - clustertrainingruntimes
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-operator-view-cluster-runtimes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: training-operator-view-cluster-runtimes
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
