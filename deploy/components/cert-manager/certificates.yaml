# An authority that outlives the certificates, so that clients need not learn of each renewal.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: training-operator-ca
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  isCA: true
  commonName: training-operator-ca
  duration: 87600h0m0s
  privateKey: {rotationPolicy: Never}
  secretName: training-operator-ca
  issuerRef: {name: training-operator-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: training-operator
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  dnsNames:
    - training-operator.kubeflow.svc
    - training-operator
  secretName: training-operator-webhook-cert
  issuerRef: {name: training-operator-ca}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: training-operator-self-signed
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: training-operator-ca
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  ca: {secretName: training-operator-ca}
