apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "training-operator.metadata" (list . "training-operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "training-operator.metadata" (list . "training-operator") | nindent 2 }}
rules:
{{- include "training-operator.rules" (list . "manager") }}
---
{{ include "training-operator.binding" (list . "training-operator" .Release.Namespace) }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: training-operator-jobs
  namespace: {{ quote . }}
  labels:
    app.kubernetes.io/name: training-operator
rules:
{{- include "training-operator.rules" (list $ "namespace") }}
---
{{ include "training-operator.binding" (list $ "training-operator-jobs" .) }}
{{- else }}
{{- $name := ternary "training-operator-staged" "training-operator" .Values.staged }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: training-operator
rules:
{{- include "training-operator.rules" (list . "cluster") }}
{{- if not .Values.certManager.enabled }}
{{- include "training-operator.rules" (list . (ternary "stagedCaBundles" "caBundles" .Values.staged)) }}
{{- end }}
---
{{ include "training-operator.binding" (list . $name "") }}
{{- end }}
