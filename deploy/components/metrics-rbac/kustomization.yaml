# Serves /metrics over TLS, and only to those who are bound to training-operator-metrics-reader.
# List it after the monitoring component. It names the namespace kubeflow in `serverName`, which
# Kustomize does not change when an overlay moves the manager.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: training-operator}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --metrics-secure}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --metrics-require-rbac}
  - target: {kind: Service, name: training-operator}
    patch: |
      - {op: add, path: /metadata/annotations/prometheus.io~1scheme, value: https}
  - target: {kind: ServiceMonitor, name: training-operator}
    patch: |
      - {op: add, path: /spec/endpoints/0/scheme, value: https}
      - op: add
        path: /spec/endpoints/0/bearerTokenFile
        value: /var/run/secrets/kubernetes.io/serviceaccount/token
      - op: add
        path: /spec/endpoints/0/tlsConfig
        value:
          serverName: training-operator.kubeflow.svc
          ca: {secret: {name: training-operator-webhook-cert, key: ca.crt}}
