apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: training-operator
  namespace: kubeflow
  labels:
    app.kubernetes.io/name: training-operator
spec:
  groups:
    - name: training-operator
      rules:
        - alert: TrainingOperatorDown
          expr: absent(up{job="training-operator"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica answers. Pods keep running, but jobs neither start nor end.
        - alert: TrainingOperatorHasNoLeader
          expr: max by (namespace) (leader_election_master_status{job="training-operator"}) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica holds the lease, so jobs neither start nor end.
        - alert: TrainingOperatorHasNoStandby
          expr: sum by (namespace) (up{job="training-operator"}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Only one replica answers.
        - alert: TrainingOperatorCacheUnhealthy
          expr: min by (namespace, resource) (training_operator_informer_healthy{job="training-operator"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A replica cannot watch {{ $labels.resource }}.
        - alert: TrainingOperatorSyncsFailing
          expr: |
            sum by (namespace, controller) (rate(controller_runtime_reconcile_errors_total{job="training-operator"}[5m]))
              / sum by (namespace, controller) (rate(controller_runtime_reconcile_total{job="training-operator"}[5m]))
              > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of the syncs of {{ $labels.controller }} fail.
        - alert: TrainingOperatorFallingBehind
          expr: |
            sum by (namespace, controller) (rate(workqueue_queue_duration_seconds_sum{job="training-operator"}[5m]))
              / sum by (namespace, controller) (rate(workqueue_queue_duration_seconds_count{job="training-operator"}[5m]))
              > 10
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Jobs wait over 10 s for their turn in {{ $labels.controller }}.
        - alert: TrainingOperatorRequestsFailing
          expr: |
            sum by (namespace) (rate(rest_client_requests_total{job="training-operator", code=~"401|429|5..|<error>"}[5m]))
              / sum by (namespace) (rate(rest_client_requests_total{job="training-operator"}[5m]))
              > 0.05
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 5 % of the requests to the API server fail.
        - alert: TrainingOperatorCertificateExpiring
          expr: |
            min by (namespace) (training_operator_certificate_expiry_timestamp_seconds{job="training-operator"})
              - time() < 14 * 86400
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The webhooks' certificate expires within 14 days. After that, no job can be submitted.
        - alert: TrainingJobsWaiting
          expr: sum by (namespace, framework) (training_operator_jobs_waiting{job="training-operator"}) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: For an hour, at least one {{ $labels.framework }} job has been held up.
        - alert: TrainingGoodputLow
          expr: |
            (
              sum by (namespace, job_namespace) (rate(training_operator_accelerator_seconds_total{job="training-operator", phase="running"}[1h]))
              - sum by (namespace, job_namespace) (rate(training_operator_accelerator_seconds_retracted_total{job="training-operator", phase="running"}[1h]))
            ) / (
              sum by (namespace, job_namespace) (rate(training_operator_accelerator_seconds_total{job="training-operator", phase!="queued"}[1h]))
              - sum by (namespace, job_namespace) (rate(training_operator_accelerator_seconds_retracted_total{job="training-operator", phase!="queued"}[1h]))
              > 0.01
            ) < 0.75
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a quarter of the accelerator time in {{ $labels.job_namespace }} goes into starting, recovering and redone steps.
        - alert: TrainingNodeKeepsFailing
          expr: sum by (namespace, node) (increase(training_operator_node_failures_total{job="training-operator"}[1h])) >= 5
          labels: {severity: warning}
          annotations:
            summary: Five or more failures of jobs began on node {{ $labels.node }} within an hour.
        - alert: TrainingJobsHanging
          # A series first appears with the value 1, which increase() alone would miss.
          expr: |
            sum by (namespace, framework) (
              (training_operator_job_failures_total{job="training-operator", reason="Hang"}
                unless training_operator_job_failures_total{job="training-operator", reason="Hang"} offset 1h)
              or increase(training_operator_job_failures_total{job="training-operator", reason="Hang"}[1h])
            ) > 0
          labels: {severity: info}
          annotations:
            summary: A {{ $labels.framework }} job has hung within the last hour.
        - alert: TrainingDevicesIdle
          expr: sum by (namespace, job_namespace, resource) (training_operator_devices_idle{job="training-operator"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Jobs in {{ $labels.job_namespace }} hold {{ $value }} of {{ $labels.resource }}, and have not trained for half an hour.
            runbook: docs/monitoring.md#devices-are-idle
        - alert: TrainingNodeLost
          # A job that moves by itself waits too briefly for the first part, and leaves a failure.
          expr: |
            sum by (namespace, framework) (
              training_operator_jobs_waiting_by_reason{job="training-operator", reason="NodeNotReady"}
              or (training_operator_job_failures_total{job="training-operator", reason="NodeLost"}
                unless training_operator_job_failures_total{job="training-operator", reason="NodeLost"} offset 1h)
              or increase(training_operator_job_failures_total{job="training-operator", reason="NodeLost"}[1h])
            ) > 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: A {{ $labels.framework }} job waits for a node that is not ready, or has lost one within the last hour.
            runbook: docs/monitoring.md#a-node-is-lost
        - alert: TrainingPodStuckTerminating
          expr: sum by (namespace, framework) (training_operator_jobs_waiting_by_reason{job="training-operator", reason="PodStuckTerminating"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A {{ $labels.framework }} job waits for a pod that does not finish terminating.
            runbook: docs/monitoring.md#a-pod-is-stuck-terminating
        - alert: TrainingAgentsNotHeard
          expr: sum by (namespace, framework) (training_operator_jobs_waiting_by_reason{job="training-operator", reason="AgentNotHeard"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The agents of a {{ $labels.framework }} job are not heard, so a hang would go unnoticed.
            runbook: docs/monitoring.md#agents-are-not-heard
