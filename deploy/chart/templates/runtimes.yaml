{{- if .Values.runtimes.enabled }}
{{- if or .Values.namespaces (not (include "training-operator.runsAny" (list . (list "TrainJob")))) }}
{{- fail "runtimes.enabled needs TrainJob among the kinds, and no list of namespaces" }}
{{- end }}
{{- $generated := .Files.Get "files/generated.yaml" | fromYaml }}
{{- range $path, $_ := .Files.Glob "files/runtimes/*.yaml" }}
{{- $runtime := $.Files.Get $path | fromYaml }}
{{- $_ := merge $runtime.metadata (dict "annotations" $generated.keep) }}
{{- range $runtime.spec.template.spec.replicatedJobs }}
{{- range .template.spec.template.spec.containers }}
{{- $_ := set . "image" (include "training-operator.mirrored" (list $ .image)) }}
{{- end }}
{{- end }}
---
{{ toYaml $runtime }}
{{- end }}
{{- end }}
