{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
# An authority that outlives the certificates, so that clients need not learn of each renewal.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: training-operator-ca
  duration: 87600h0m0s
  privateKey: {rotationPolicy: Never}
  secretName: training-operator-ca
  issuerRef: {name: training-operator-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-ca") | nindent 2 }}
spec:
  ca: {secretName: training-operator-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "training-operator.metadata" (list . "training-operator") | nindent 2 }}
spec:
  dnsNames:
    - training-operator.{{ .Release.Namespace }}.svc
    - training-operator
  secretName: training-operator-webhook-cert
  issuerRef: {name: training-operator-ca}
{{- else }}
# The manager fills and rotates it. It names no data, so an upgrade keeps the keys.
apiVersion: v1
kind: Secret
metadata:
  {{- include "training-operator.metadata" (list . "training-operator-webhook-cert") | nindent 2 }}
{{- end }}
