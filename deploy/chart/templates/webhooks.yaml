{{- if not .Values.namespaces }}
{{- $generated := .Files.Get "files/generated.yaml" | fromYaml }}
{{- range $generated.webhookConfigurations }}
{{- $webhooks := list }}
{{- range .webhooks }}
{{- if include "training-operator.runsAny" (list $ (list (get $generated.kindOfWebhook .name))) }}
{{- $_ := set .clientConfig.service "namespace" $.Release.Namespace }}
{{- $webhooks = append $webhooks . }}
{{- end }}
{{- end }}
{{- if $webhooks }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ if $.Values.staged }}staged.{{ end }}{{ .metadata.name }}
  labels:
    app.kubernetes.io/name: training-operator
  {{- if $.Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/training-operator
  {{- end }}
webhooks:
{{ toYaml $webhooks }}
{{- end }}
{{- end }}
{{- end }}
