# What matters of an installed training-operator 1.9 when ours is applied over it: the names, the
# fields that cannot change, and the entries of lists that are merged.
apiVersion: apps/v1
kind: Deployment
metadata: {name: training-operator}
spec:
  selector: {matchLabels: &labels {control-plane: kubeflow-training-operator}}
  template:
    metadata: {labels: *labels}
    spec:
      volumes: [{name: cert, secret: {secretName: training-operator-webhook-cert}}]
      containers:
        - name: training-operator
          image: example.com/go-operator:1
          ports: [{containerPort: 8080}, {containerPort: 9443, name: webhook-server}]
          volumeMounts: [{name: cert, mountPath: /tmp/certificates}]
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
---
apiVersion: v1
kind: Service
metadata: {name: training-operator}
spec:
  ports: [{name: monitoring-port, port: 8080}, {name: webhook-server, port: 443, targetPort: 9443}]
---
apiVersion: v1
kind: Secret
metadata: {name: training-operator-webhook-cert}
type: Opaque
stringData: {ca.crt: theirs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: training-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: training-operator}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validator.training-operator.kubeflow.org}
webhooks:
  - name: validator.pytorchjob.training-operator.kubeflow.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: dGhlaXJz
      service: {namespace: kubeflow, name: training-operator}
