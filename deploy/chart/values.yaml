# docs/install.md has the commands. An unknown key or a value of the wrong type is refused.
#
# Objects have fixed names, so a cluster can have only one release. With `namespaces` and
# `crds.enabled: false`, each namespace can have one.
#
# The chart links to files elsewhere in the repository, and Helm prints a line for each link.
# `helm package deploy/chart` makes an archive that stands alone.

# The manager's image. A digest wins over the tag.
image:
  repository: localhost/training-operator
  tag: ""  # the chart's appVersion
  digest: ""
  pullPolicy: ""
# Replaces the registry of each image in deploy/images.txt, as in mirror.example.com/public.
imageMirror: ""
# As in a pod.
imagePullSecrets: []

# One replica leads, and the others stand by.
replicas: 2
# docs/performance.md helps with the size.
resources:
  # No CPU limit: a throttled leader is late to renew its lease.
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# As in a pod.
nodeSelector:
  kubernetes.io/os: linux
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# A PriorityClass of your own, above every job's. By default the chart creates one.
priorityClassName: ""

# The kinds to run, by default all. The others get no CRD, right or webhook. If you take a kind out,
# its CRD and its jobs stay, but nothing looks after them.
kinds: []
# Names the objects differently from those of Kubeflow's operators, so that they can keep the other
# kinds. See docs/migration.md.
staged: false
# The namespaces to watch, by default all. They must exist. The manager then has rights in no other,
# and no webhooks.
namespaces: []
# Settings for the jobs that have none. See docs/shared-cluster.md.
jobDefaults: {}
# volcano, or the name of a scheduler-plugins scheduler. By default there are no gangs.
gangScheduler: ""
# An entry for each kind of your own, under its name, such as DaskJob, and for each ML policy, under
# its lower-case name. The entry's `source` is the text of the plugin's file. For a plugin that is
# installed in your image, give `module: "package:Class"` instead.
#
# Helm cannot run the plugin, so apply a kind's CRD, roles and webhooks first:
#
#   training-operator crds --plugin dask_job.py --kind DaskJob --rbac --webhooks \
#     --namespace training-operator | kubectl apply -f -
#   helm upgrade training-operator deploy/chart -n training-operator -f values.yaml \
#     --force-conflicts --set-file plugins.DaskJob.source=dask_job.py
plugins: {}
# More flags for the manager. See docs/cli.md.
extraArgs: []
# Installs beside Kueue without JobSet. Set it if Kueue's TrainJob integration is off and Helm cannot
# see that in the ConfigMap kueue-system/kueue-manager-config, as under Argo CD.
ignoreKueue: false

# Turn this off if someone else applies crds/.
crds:
  enabled: true
# ClusterTrainingRuntimes for PyTorch, JAX, XGBoost and MPI. Their CRD must exist already.
runtimes:
  enabled: false
# cert-manager, which must be installed, issues the certificate in place of the manager.
certManager:
  enabled: false
# With requireRbac, /metrics needs HTTPS and a token: the ServiceMonitor's, or a reader's.
metrics:
  requireRbac: true
  readers: []  # service accounts, each with a name and a namespace
# A ServiceMonitor, alerts and a dashboard. The labels are those that your Prometheus selects by.
monitoring:
  enabled: false
  labels: {}
# Admits traffic to the manager's pods only for webhooks, reports and metrics.
networkPolicy:
  enabled: false
  # Each is a list of NetworkPolicy peers. An empty one admits everybody to that port. The API
  # server is not a pod, so name its addresses, as in `- ipBlock: {cidr: 10.0.0.0/28}`.
  webhooksFrom: []
  reportsFrom: []
  metricsFrom: []
# The API server queues the manager's requests at this level, by namespace, and those for its lease
# at the level leader-election.
flowSchema:
  enabled: false
  priorityLevel: workload-high
