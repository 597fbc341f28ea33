apiVersion: v1
kind: Service
metadata:
  name: training-operator
  namespace: kubeflow  # Kustomize finds the references to it by this, when an overlay moves it
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
    prometheus.io/scheme: https
spec:
  selector:
    control-plane: kubeflow-training-operator
  # Targets are numbers, which also reach the pods of a Go operator that is being replaced.
  ports:
    - {name: monitoring-port, port: 8080, targetPort: 8080}
    - {name: webhook-server, port: 443, targetPort: 9443}
    - {name: status-server, port: 10443, targetPort: 10443}
