# docs/helm.md describes each value.
image:
  repository: localhost/training-operator
  tag: ""  # the chart's appVersion
  digest: ""
  pullPolicy: ""
imageMirror: ""  # replaces the registry of each image in deploy/images.txt
imagePullSecrets: []

replicas: 2
resources:
  # No CPU limit: a throttled leader is late to renew its lease.
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""  # one that the chart creates

kinds: []  # all
staged: false
namespaces: []  # all
jobDefaults: {}
gangScheduler: ""
plugins: {}
extraArgs: []
ignoreKueue: false

crds:
  enabled: true
runtimes:
  enabled: false
certManager:
  enabled: false
metrics:
  requireRbac: true
  readers: []  # service accounts, each with a name and a namespace
monitoring:
  enabled: false
  labels: {}
networkPolicy:
  enabled: false
  # Each is a list of NetworkPolicy peers. An empty one admits everybody to that port.
  webhooksFrom: []
  reportsFrom: []
  metricsFrom: []
flowSchema:
  enabled: false
  priorityLevel: workload-high
