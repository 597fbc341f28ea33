{{- if .Values.monitoring.enabled }}
{{- range list "service-monitor.yaml" "alerts.yaml" }}
{{- $object := $.Files.Get (print "files/monitoring/" .) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- $_ := merge $object.metadata.labels $.Values.monitoring.labels }}
{{- if and (not $.Values.metrics.requireRbac) (eq $object.kind "ServiceMonitor") }}
{{- $_ := set $object.spec "endpoints" (list (pick (first $object.spec.endpoints) "port" "path" "interval")) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- if .Values.metrics.requireRbac }}
{{- $role := print (include "training-operator.prefix" .) "-monitoring" }}
{{- range .Files.Get "files/monitoring/reader.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- if hasPrefix "Cluster" $object.kind }}
{{- $_ := set (unset $object.metadata "namespace") "name" $role }}
{{- end }}
{{- with $object.roleRef }}{{ $_ := set . "name" $role }}{{ end }}
{{- range $object.subjects }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  training-operator.json: {{ .Files.Get "files/monitoring/training-operator.json" | toJson }}
{{- end }}
