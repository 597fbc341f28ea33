{{/* The metadata of an object in the manager's namespace. Takes the root and a name. */}}
{{- define "training-operator.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: training-operator
{{- end }}

{{/* Not empty if one of these kinds is turned on. Takes the root and a list of kinds. */}}
{{- define "training-operator.runsAny" -}}
{{- $chosen := (first .).Values.kinds }}
{{- range index . 1 }}
{{- if or (not $chosen) (has . $chosen) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The generated rules that the chosen kinds need. Takes the root and a key of `rules`. */}}
{{- define "training-operator.rules" -}}
{{- $root := first . }}
{{- $generated := $root.Files.Get "files/generated.yaml" | fromYaml }}
{{- range get $generated.rules (index . 1) }}
{{- if include "training-operator.runsAny" (list $root .kinds) }}
{{ toYaml .rules }}
{{- end }}
{{- end }}
{{- end }}

{{/* Binds a role to the manager. Takes the root, the role's name, and its namespace or "". */}}
{{- define "training-operator.binding" -}}
{{- $namespace := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ index . 1 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: training-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 1 }}}
subjects:
  - kind: ServiceAccount
    name: training-operator
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Begins the names of cluster-scoped objects, so that several releases can stand side by side. */}}
{{- define "training-operator.prefix" -}}
training-operator
{{- if .Values.namespaces }}-{{ .Release.Namespace }}{{ else if .Values.staged }}-staged{{ end }}
{{- end }}

{{/* An image's name with the mirror in place of its registry. Takes the root and a full name. */}}
{{- define "training-operator.mirrored" -}}
{{- with (first .).Values.imageMirror }}
{{- printf "%s/%s" . (index $ 1 | splitList "/" | rest | join "/") }}
{{- else }}
{{- index . 1 }}
{{- end }}
{{- end }}
