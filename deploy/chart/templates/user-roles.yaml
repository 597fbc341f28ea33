{{- if not (or .Values.namespaces .Values.staged) }}
{{- range list "view" "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-{{ . }}
  labels:
    app.kubernetes.io/name: training-operator
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
rules:
{{- include "training-operator.rules" (list $ .) }}
{{- end }}
{{- if include "training-operator.runsAny" (list . (list "TrainJob")) }}
---
# A RoleBinding cannot grant a cluster-scoped read, and `run` and the SDK read the runtimes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: training-operator-view-cluster-runtimes
  labels:
    app.kubernetes.io/name: training-operator
rules:
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: training-operator-view-cluster-runtimes
  labels:
    app.kubernetes.io/name: training-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: training-operator-view-cluster-runtimes
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
