# The Kubeflow SDK looks for this in $KUBEFLOW_SYSTEM_NAMESPACE, and warns if it cannot read it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeflow-trainer-public
data:
  kubeflow_trainer_version: v2.3.0  # the release whose TrainJob API is served
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: training-operator-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeflow-trainer-public]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: training-operator-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: training-operator-public}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
