apiVersion: v1
kind: Service
metadata:
  {{- include "training-operator.metadata" (list . "training-operator") | nindent 2 }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
    {{- if .Values.metrics.requireRbac }}
    prometheus.io/scheme: https
    {{- end }}
spec:
  selector:
    control-plane: kubeflow-training-operator
  ports:
    - {name: monitoring-port, port: 8080, targetPort: 8080}
    - {name: webhook-server, port: 443, targetPort: 9443}
    - {name: status-server, port: 10443, targetPort: 10443}
