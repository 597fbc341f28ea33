{{- /* A test holds this equal to deploy/base/manager/deployment.yaml, which gives the reasons. */}}
{{- if and .Values.staged (not .Values.kinds) }}
{{- fail "staged needs kinds: list those that the other operators no longer run" }}
{{- end }}
{{- if and .Values.staged (has .Release.Namespace (list "kubeflow" "kubeflow-system")) }}
{{- fail "staged needs a namespace of its own, since the other operators' objects have the same names" }}
{{- end }}
{{- $sources := dict }}
{{- range $name, $plugin := .Values.plugins }}
{{- with $plugin.source }}{{ $_ := set $sources (printf "%s.py" $name) . }}{{ end }}
{{- end }}
{{- /* The contents of each ConfigMap that the pods mount, by the name of its directory. */}}
{{- $mounted := dict }}
{{- with $sources }}{{ $_ := set $mounted "plugins" . }}{{ end }}
{{- with .Values.jobDefaults }}{{ $_ := set $mounted "job-defaults" . }}{{ end }}
{{- if $sources }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-plugins") | nindent 2 }}
data: {{ toJson $sources }}
---
{{- end }}
{{- with .Values.jobDefaults }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "training-operator.metadata" (list $ "training-operator-job-defaults") | nindent 2 }}
data:
  defaults.yaml: {{ toPrettyJson . | toJson }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "training-operator.metadata" (list . "training-operator") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      control-plane: kubeflow-training-operator
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: training-operator
        control-plane: kubeflow-training-operator
        sidecar.istio.io/inject: "false"
      {{- if $mounted }}
      # The files are read at the start, so a changed one needs new pods.
      annotations:
        {{- range $name, $contents := $mounted }}
        checksum/{{ $name }}: {{ toJson $contents | sha256sum | quote }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: training-operator
      priorityClassName: {{ .Values.priorityClassName | default (include "training-operator.prefix" .) | quote }}
      terminationGracePeriodSeconds: 15
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              control-plane: kubeflow-training-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: training-operator
          {{- with .Values.image }}
          {{- $version := .digest | empty | ternary (printf ":%s" (.tag | default $.Chart.AppVersion)) (printf "@%s" .digest) }}
          image: {{ print .repository $version | quote }}
          {{- with .pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          {{- end }}
          command: [/manager]
          args:
            - --leader-elect
            - --webhook-service-name=training-operator
            - --webhook-cert-host=training-operator
            {{- if .Values.metrics.requireRbac }}
            - --metrics-secure
            - --metrics-require-rbac
            {{- end }}
            {{- if .Values.staged }}
            - --webhook-configuration-prefix=staged.
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.kinds }}
            {{- range concat .Values.kinds (keys .Values.plugins | sortAlpha) }}
            {{- /* A name in lower case is that of an ML policy, which is no kind. */}}
            {{- if regexMatch "^[A-Z]" . }}
            - --enable-scheme={{ . }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range $name, $plugin := .Values.plugins }}
            - {{ print "--plugin=" ($plugin.module | default (printf "/plugins/%s.py" $name)) | quote }}
            {{- end }}
            {{- if .Values.jobDefaults }}
            - --job-defaults=/job-defaults/defaults.yaml
            {{- end }}
            {{- with .Values.gangScheduler }}
            - {{ print "--gang-scheduler-name=" . | quote }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --webhook-cert-management=false
            {{- end }}
            {{- if .Values.imageMirror }}
            {{- range $flag, $image := (.Files.Get "files/generated.yaml" | fromYaml).helperImages }}
            - --{{ $flag }}={{ include "training-operator.mirrored" (list $ $image) }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: MY_POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: webhook-server, containerPort: 9443}
            - {name: status-server, containerPort: 10443}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            initialDelaySeconds: 1
            periodSeconds: 3
            timeoutSeconds: 5
          lifecycle:
            preStop: {exec: {command: [sleep, "3"]}}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if $mounted }}
          volumeMounts:
            {{- range $name, $_ := $mounted }}
            - {name: {{ $name }}, mountPath: /{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $_ := $mounted }}
        - {name: {{ $name }}, configMap: {name: training-operator-{{ $name -}} }}
        {{- end }}
      {{- end }}
