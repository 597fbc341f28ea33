{{- if .Values.metrics.requireRbac }}
{{- /* With a list of namespaces, the cluster may have several releases. */}}
{{- $prefix := empty .Values.namespaces | ternary "training-operator" (print "training-operator-" .Release.Namespace) }}
{{- range $role := list "metrics-auth" "metrics-reader" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-{{ $role }}
  labels:
    app.kubernetes.io/name: training-operator
rules: {{ get ($.Files.Get "files/generated.yaml" | fromYaml).metricsRules $role | toJson }}
{{- end }}
---
{{ include "training-operator.binding" (list . (print $prefix "-metrics-auth") "") }}
{{- with .Values.metrics.readers }}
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
{{- else if .Values.metrics.readers }}
{{- fail "metrics.readers needs metrics.requireRbac: without it, everybody may read the metrics" }}
{{- end }}
