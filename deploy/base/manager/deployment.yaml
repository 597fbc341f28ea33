# The name, the selector and the container's name are the Go operator's, so this applies over it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: training-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      control-plane: kubeflow-training-operator
  strategy:
    # No job can be submitted while no replica answers the webhooks.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        control-plane: kubeflow-training-operator
        # The API server has no certificate of the mesh.
        sidecar.istio.io/inject: "false"
    spec:
      serviceAccountName: training-operator
      # Otherwise any job with a priority could preempt both replicas, and no job could be edited.
      priorityClassName: training-operator
      terminationGracePeriodSeconds: 15
      nodeSelector:
        kubernetes.io/os: linux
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
          image: localhost/training-operator
          command: [/manager]
          args:
            - --leader-elect
            - --webhook-service-name=training-operator
            # Prometheus checks this name, which stays the same when an overlay moves the manager.
            - --webhook-cert-host=training-operator
            # The metrics name every tenant's namespace and nodes.
            - --metrics-secure
            - --metrics-require-rbac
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
            # Calls still arrive until every node has dropped the pod from the Service.
            preStop: {exec: {command: [sleep, "3"]}}
          resources:
            # No CPU limit: a throttled leader is late to renew its lease.
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
