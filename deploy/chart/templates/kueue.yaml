{{- /* Kueue exits if it finds the TrainJob CRD and no JobSet: see docs/scheduling.md. */}}
{{- $apis := .Capabilities.APIVersions }}
{{- $addsCrd := and .Values.crds.enabled (include "training-operator.runsAny" (list . (list "TrainJob"))) }}
{{- if and $addsCrd (not .Values.ignoreKueue) (not ($apis.Has "jobset.x-k8s.io/v1alpha2")) }}
{{- $integration := "trainer.kubeflow.org/trainjob" }}
{{- /* Every Kueue that serves this version has the integration on, unless it is told otherwise. */}}
{{- $integrates := $apis.Has "kueue.x-k8s.io/v1beta2" }}
{{- if or $integrates ($apis.Has "kueue.x-k8s.io/v1beta1") }}
{{- with (lookup "v1" "ConfigMap" "kueue-system" "kueue-manager-config").data }}
{{- $integrates = values . | join "\n" | regexMatch (print "(?m)^[^#\n]*" $integration) }}
{{- end }}
{{- end }}
{{- if $integrates }}
{{- fail (printf "the cluster has Kueue and no JobSet. The TrainJob CRD would make Kueue exit, and its webhooks would then block new pods in every namespace. Install JobSet with its controller, or leave TrainJob out of kinds, or take %s out of the integrations in the ConfigMap kueue-system/kueue-manager-config and restart Kueue. If Kueue's configuration lacks that integration and Helm cannot read it there, set ignoreKueue=true" $integration) }}
{{- end }}
{{- end }}
