{{- /* The manager's PriorityClass, and the roles with which its metrics require authorization. */}}
{{- $prefix := include "training-operator.prefix" . }}
{{- range (.Files.Get "files/generated.yaml" | fromYaml).prerequisites }}
{{- if eq .kind "PriorityClass" | ternary (not $.Values.priorityClassName) $.Values.metrics.requireRbac }}
{{- $object := toJson . | replace "PREFIX" $prefix | fromJson }}
{{- $_ := set $object.metadata "labels" (dict "app.kubernetes.io/name" "training-operator") }}
{{- range $object.subjects }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- with .Values.metrics.readers }}
{{- if not $.Values.metrics.requireRbac }}
{{- fail "metrics.readers needs metrics.requireRbac: without it, everybody may read the metrics" }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}-metrics-reader
  labels:
    app.kubernetes.io/name: training-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-metrics-reader}
subjects:
  {{- range . }}
  - {kind: ServiceAccount, name: {{ quote .name }}, namespace: {{ quote .namespace -}} }
  {{- end }}
{{- end }}
