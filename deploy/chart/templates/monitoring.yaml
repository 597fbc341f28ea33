{{- if .Values.monitoring.enabled }}
{{- range list "service-monitor.yaml" "alerts.yaml" }}
{{- $object := $.Files.Get (print "files/monitoring/" .) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- $_ := merge $object.metadata.labels $.Values.monitoring.labels }}
{{- if and $.Values.metrics.requireRbac (eq $object.kind "ServiceMonitor") }}
{{- $authority := dict "secret" (dict "name" "training-operator-webhook-cert" "key" "ca.crt") }}
{{- $tls := dict "serverName" (printf "training-operator.%s.svc" $.Release.Namespace) "ca" $authority }}
{{- $token := "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- $_ := merge (first $object.spec.endpoints) (dict "scheme" "https" "bearerTokenFile" $token "tlsConfig" $tls) }}
{{- end }}
---
{{ toYaml $object }}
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
