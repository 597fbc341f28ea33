# The series get the Service's name as their `job` label. The alerts and the dashboard select by it.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: training-operator
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: training-operator
  endpoints:
    - port: monitoring-port
      path: /metrics
      interval: 30s
      scheme: https
      authorization:
        credentials: {name: training-operator-monitoring, key: token}
      tlsConfig:
        serverName: training-operator
        ca: {secret: {name: training-operator-webhook-cert, key: ca.crt}}
