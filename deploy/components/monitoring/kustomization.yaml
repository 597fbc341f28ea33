# Needs the CRDs of the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - reader.yaml
  - service-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: training-operator-dashboard
    namespace: kubeflow
    files: [training-operator.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: training-operator
        grafana_dashboard: "1"  # what Grafana's sidecar looks for
