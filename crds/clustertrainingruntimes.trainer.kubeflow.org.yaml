# Written by `make generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertrainingruntimes.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  names:
    kind: ClusterTrainingRuntime
    listKind: ClusterTrainingRuntimeList
    plural: clustertrainingruntimes
    singular: clustertrainingruntime
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A blueprint for TrainJobs. A job keeps the version that it started with.
            type: object
            properties:
              mlPolicy:
                description: The framework, and the default number of nodes.
                type: object
                properties:
                  numNodes:
                    type: integer
                    format: int32
                    minimum: -2147483648
                    maximum: 2147483647
                    description: The default number of nodes. 1 unless set.
                  torch:
                    description: PyTorch and torchtune.
                    type: object
                    properties:
                      envInjection:
                        description: Other containers that get the variables.
                        type: object
                        properties:
                          targets:
                            type: array
                            items:
                              description: Containers besides the trainer that get the PET_* variables.
                              type: object
                              properties:
                                jobName:
                                  type: string
                                  description: Their replicated job.
                                containerNames:
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                                  minItems: 1
                                  maxItems: 8
                                  description: Names of containers or init containers.
                              required:
                              - jobName
                              - containerNames
                            maxItems: 16
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - jobName
                            description: The containers, by replicated job.
                      numProcPerNode:
                        x-kubernetes-int-or-string: true
                        description: 'From Trainer 2.0 and 2.1: the default for the TrainJob''s `numProcPerNode`.'
                      elasticPolicy:
                        description: From Trainer 2.0 and 2.1. No effect.
                        type: object
                        properties:
                          minNodes:
                            type: integer
                            format: int32
                            minimum: -2147483648
                            maximum: 2147483647
                            description: No effect.
                          maxNodes:
                            type: integer
                            format: int32
                            minimum: -2147483648
                            maximum: 2147483647
                            description: No effect.
                          maxRestarts:
                            type: integer
                            format: int32
                            minimum: -2147483648
                            maximum: 2147483647
                            description: No effect.
                          metrics:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: No effect.
                  mpi:
                    description: Open MPI.
                    type: object
                    properties:
                      numProcPerNode:
                        type: integer
                        format: int32
                        minimum: -2147483648
                        maximum: 2147483647
                        default: 1
                        description: Slots per node. 1 means one for each GPU, if there are any.
                      mpiImplementation:
                        type: string
                        enum:
                        - ''
                        - OpenMPI
                        default: OpenMPI
                        description: The MPI library of the image.
                      sshAuthMountPath:
                        type: string
                        default: /root/.ssh
                        description: Where the keys are mounted.
                      runLauncherAsNode:
                        type: boolean
                        default: false
                        description: Whether the launcher trains too, and so counts as one of the nodes.
                  jax:
                    description: JAX.
                    type: object
                  xgboost:
                    description: XGBoost.
                    type: object
                  flux:
                    description: Flux, which is not supported.
                    type: object
                    properties:
                      numProcPerNode:
                        type: integer
                        format: int32
                        minimum: -2147483648
                        maximum: 2147483647
                        description: Processes per node.
                  plugin:
                    description: Any other framework.
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        description: The policy's name.
                      settings:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The fields that the policy declares.
                    required:
                    - name
                x-kubernetes-validations:
                - rule: '[has(self.torch), has(self.mpi), has(self.jax), has(self.xgboost), has(self.flux), has(self.plugin)].filter(x, x).size() <= 1'
                  message: only one of the policies can be set
              podGroupPolicy:
                description: Gang scheduling.
                type: object
                properties:
                  coscheduling:
                    description: The coscheduling plugin.
                    type: object
                    properties:
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 2147483647
                        default: 60
                        description: How long the scheduler holds nodes for an incomplete gang.
                  volcano:
                    description: Volcano.
                    type: object
                    properties:
                      networkTopology:
                        description: How close to each other the pods must be.
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                            - hard
                            - soft
                            default: hard
                            description: Whether the limit is a requirement or a preference.
                          highestTierAllowed:
                            type: integer
                            format: int32
                            minimum: -2147483648
                            maximum: 2147483647
                            default: 1
                            description: The highest tier of the network that the job may span.
              backoffLimit:
                type: integer
                format: int32
                minimum: 0
                maximum: 2147483647
                description: The default for a TrainJob's backoffLimit.
              recovery:
                description: The defaults for the fields of a TrainJob's recovery.
                type: object
                properties:
                  restartScope:
                    type: string
                    enum:
                    - Job
                    - Replica
                    description: Replica replaces the pod that failed. Job removes every pod, then starts them all anew.
                  failureRules:
                    type: array
                    items:
                      description: Decides the failures that match all of its lists. An empty list matches anything.
                      type: object
                      properties:
                        action:
                          type: string
                          enum:
                          - FailJob
                          - Retry
                          - RetryForFree
                          description: FailJob, Retry (counts against backoffLimit) or RetryForFree (does not).
                        exitCodes:
                          type: array
                          items:
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 255
                          description: Exit codes of the container that failed. They alone never fail a job on a disruption.
                        roles:
                          type: array
                          items:
                            type: string
                          description: Replica types, such as Worker. In a TrainJob, the names of replicated jobs.
                        reasons:
                          type: array
                          items:
                            type: string
                          description: Values of status.lastFailure.reason, such as OOMKilled, Evicted or Deleted.
                        categories:
                          type: array
                          items:
                            type: string
                            enum:
                            - Device
                            - Network
                            - Node
                            - OutOfMemory
                            - Program
                            - Unknown
                          description: Values of status.lastFailure.category, such as Program or Device.
                      required:
                      - action
                    maxItems: 64
                    description: The first rule that matches a failure decides it. With no match, restartPolicy does.
                  startTimeoutSeconds:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Fails the job if its pods have not all started this long after a start, resume or retry.
                  forceDeleteAfterSeconds:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Force-deletes a pod that is still terminating this long after its grace period ended.
                  nodeLossSeconds:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Under restartScope Job, how long a node may be not ready, with no step. Defaults to 60.
                  agent:
                    description: Finds the rank that failed first, notices hangs, and restarts in place. `{}` turns it on.
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: False turns a runtime's agent off.
                      restartInPlace:
                        type: boolean
                        description: Under restartScope Job, restarts the processes and keeps their pods.
                      warmStart:
                        type: boolean
                        description: Keeps idle processes with the libraries imported, for the next restart in place.
                      hangTimeoutSeconds:
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 2147483647
                        description: The job restarts when no pod has made progress for this long. Unset, hangs are only said.
                      firstProgressSeconds:
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 2147483647
                        description: The time allowed from each start to the first progress. Defaults to hangTimeoutSeconds.
                      progressPattern:
                        type: string
                        maxLength: 1024
                        description: A Python regular expression for the lines that are progress. Unset, any output is.
                      onHang:
                        type: string
                        enum:
                        - Report
                        - Restart
                        description: Report only says so, in status.waiting and in an event.
                      failFast:
                        type: boolean
                        description: Fails the job when the same Program fault comes twice in a row before any step.
                  avoidNodeAfter:
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 2147483647
                    description: Keeps new pods off a node once this many of the job's failures have begun on it.
                  minReplicas:
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 2147483647
                    description: The job trains on while it has this many pods. The script must cope with any world size.
              template:
                description: The Jobs to run.
                type: object
                properties:
                  metadata:
                    description: Its labels and annotations.
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Labels to add.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Annotations to add.
                  spec:
                    description: Its spec.
                    type: object
                    properties:
                      replicatedJobs:
                        type: array
                        items:
                          description: A group of identical batch Jobs.
                          type: object
                          properties:
                            name:
                              type: string
                              description: Its Jobs are named `<TrainJob>-<name>-<index>`.
                            template:
                              properties:
                                metadata:
                                  properties:
                                    annotations:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    finalizers:
                                      items:
                                        type: string
                                      type: array
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  type: object
                                spec:
                                  properties:
                                    activeDeadlineSeconds:
                                      format: int64
                                      type: integer
                                    backoffLimit:
                                      format: int32
                                      type: integer
                                    backoffLimitPerIndex:
                                      format: int32
                                      type: integer
                                    completionMode:
                                      type: string
                                    completions:
                                      format: int32
                                      type: integer
                                    managedBy:
                                      type: string
                                    manualSelector:
                                      type: boolean
                                    maxFailedIndexes:
                                      format: int32
                                      type: integer
                                    parallelism:
                                      format: int32
                                      type: integer
                                    podFailurePolicy:
                                      properties:
                                        rules:
                                          items:
                                            properties:
                                              action:
                                                type: string
                                              onExitCodes:
                                                properties:
                                                  containerName:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      format: int32
                                                      type: integer
                                                    type: array
                                                required:
                                                - operator
                                                - values
                                                type: object
                                              onPodConditions:
                                                items:
                                                  properties:
                                                    status:
                                                      type: string
                                                    type:
                                                      type: string
                                                  required:
                                                  - type
                                                  - status
                                                  type: object
                                                type: array
                                            required:
                                            - action
                                            type: object
                                          type: array
                                      required:
                                      - rules
                                      type: object
                                    podReplacementPolicy:
                                      type: string
                                    scheduling:
                                      properties:
                                        disruptionMode:
                                          properties:
                                            all:
                                              x-kubernetes-preserve-unknown-fields: true
                                            single:
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        resourceClaims:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              resourceClaimName:
                                                type: string
                                              resourceClaimTemplateName:
                                                type: string
                                            type: object
                                          type: array
                                        schedulingConstraints:
                                          properties:
                                            topology:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                type: object
                                              type: array
                                          type: object
                                        schedulingPolicy:
                                          properties:
                                            basic:
                                              x-kubernetes-preserve-unknown-fields: true
                                            gang:
                                              properties:
                                                minCount:
                                                  type: integer
                                              type: object
                                          type: object
                                      type: object
                                    selector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    successPolicy:
                                      properties:
                                        rules:
                                          items:
                                            properties:
                                              succeededCount:
                                                format: int32
                                                type: integer
                                              succeededIndexes:
                                                type: string
                                            type: object
                                          type: array
                                      required:
                                      - rules
                                      type: object
                                    suspend:
                                      type: boolean
                                    template:
                                      properties:
                                        metadata:
                                          properties:
                                            annotations:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            finalizers:
                                              items:
                                                type: string
                                              type: array
                                            labels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                          type: object
                                        spec:
                                          properties:
                                            activeDeadlineSeconds:
                                              format: int64
                                              type: integer
                                            affinity:
                                              properties:
                                                nodeAffinity:
                                                  properties:
                                                    preferredDuringSchedulingIgnoredDuringExecution:
                                                      items:
                                                        properties:
                                                          preference:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchFields:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          weight:
                                                            format: int32
                                                            type: integer
                                                        required:
                                                        - weight
                                                        - preference
                                                        type: object
                                                      type: array
                                                    requiredDuringSchedulingIgnoredDuringExecution:
                                                      properties:
                                                        nodeSelectorTerms:
                                                          items:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchFields:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          type: array
                                                      required:
                                                      - nodeSelectorTerms
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                  type: object
                                                podAffinity:
                                                  properties:
                                                    preferredDuringSchedulingIgnoredDuringExecution:
                                                      items:
                                                        properties:
                                                          podAffinityTerm:
                                                            properties:
                                                              labelSelector:
                                                                properties:
                                                                  matchExpressions:
                                                                    items:
                                                                      properties:
                                                                        key:
                                                                          type: string
                                                                        operator:
                                                                          type: string
                                                                        values:
                                                                          items:
                                                                            type: string
                                                                          type: array
                                                                      required:
                                                                      - key
                                                                      - operator
                                                                      type: object
                                                                    type: array
                                                                  matchLabels:
                                                                    additionalProperties:
                                                                      type: string
                                                                    type: object
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              matchLabelKeys:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              mismatchLabelKeys:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              namespaceSelector:
                                                                properties:
                                                                  matchExpressions:
                                                                    items:
                                                                      properties:
                                                                        key:
                                                                          type: string
                                                                        operator:
                                                                          type: string
                                                                        values:
                                                                          items:
                                                                            type: string
                                                                          type: array
                                                                      required:
                                                                      - key
                                                                      - operator
                                                                      type: object
                                                                    type: array
                                                                  matchLabels:
                                                                    additionalProperties:
                                                                      type: string
                                                                    type: object
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              namespaces:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              topologyKey:
                                                                type: string
                                                            required:
                                                            - topologyKey
                                                            type: object
                                                          weight:
                                                            format: int32
                                                            type: integer
                                                        required:
                                                        - weight
                                                        - podAffinityTerm
                                                        type: object
                                                      type: array
                                                    requiredDuringSchedulingIgnoredDuringExecution:
                                                      items:
                                                        properties:
                                                          labelSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          matchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          mismatchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          namespaceSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          namespaces:
                                                            items:
                                                              type: string
                                                            type: array
                                                          topologyKey:
                                                            type: string
                                                        required:
                                                        - topologyKey
                                                        type: object
                                                      type: array
                                                  type: object
                                                podAntiAffinity:
                                                  properties:
                                                    preferredDuringSchedulingIgnoredDuringExecution:
                                                      items:
                                                        properties:
                                                          podAffinityTerm:
                                                            properties:
                                                              labelSelector:
                                                                properties:
                                                                  matchExpressions:
                                                                    items:
                                                                      properties:
                                                                        key:
                                                                          type: string
                                                                        operator:
                                                                          type: string
                                                                        values:
                                                                          items:
                                                                            type: string
                                                                          type: array
                                                                      required:
                                                                      - key
                                                                      - operator
                                                                      type: object
                                                                    type: array
                                                                  matchLabels:
                                                                    additionalProperties:
                                                                      type: string
                                                                    type: object
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              matchLabelKeys:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              mismatchLabelKeys:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              namespaceSelector:
                                                                properties:
                                                                  matchExpressions:
                                                                    items:
                                                                      properties:
                                                                        key:
                                                                          type: string
                                                                        operator:
                                                                          type: string
                                                                        values:
                                                                          items:
                                                                            type: string
                                                                          type: array
                                                                      required:
                                                                      - key
                                                                      - operator
                                                                      type: object
                                                                    type: array
                                                                  matchLabels:
                                                                    additionalProperties:
                                                                      type: string
                                                                    type: object
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              namespaces:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              topologyKey:
                                                                type: string
                                                            required:
                                                            - topologyKey
                                                            type: object
                                                          weight:
                                                            format: int32
                                                            type: integer
                                                        required:
                                                        - weight
                                                        - podAffinityTerm
                                                        type: object
                                                      type: array
                                                    requiredDuringSchedulingIgnoredDuringExecution:
                                                      items:
                                                        properties:
                                                          labelSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          matchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          mismatchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          namespaceSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          namespaces:
                                                            items:
                                                              type: string
                                                            type: array
                                                          topologyKey:
                                                            type: string
                                                        required:
                                                        - topologyKey
                                                        type: object
                                                      type: array
                                                  type: object
                                              type: object
                                            automountServiceAccountToken:
                                              type: boolean
                                            containers:
                                              items:
                                                properties:
                                                  args:
                                                    items:
                                                      type: string
                                                    type: array
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                  env:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                        valueFrom:
                                                          properties:
                                                            configMapKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fieldRef:
                                                              properties:
                                                                apiVersion:
                                                                  type: string
                                                                fieldPath:
                                                                  type: string
                                                              required:
                                                              - fieldPath
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fileKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                                path:
                                                                  type: string
                                                                volumeName:
                                                                  type: string
                                                              required:
                                                              - volumeName
                                                              - path
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            resourceFieldRef:
                                                              properties:
                                                                containerName:
                                                                  type: string
                                                                divisor:
                                                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                  x-kubernetes-int-or-string: true
                                                                resource:
                                                                  type: string
                                                              required:
                                                              - resource
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            secretKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                          type: object
                                                      required:
                                                      - name
                                                      type: object
                                                    type: array
                                                  envFrom:
                                                    items:
                                                      properties:
                                                        configMapRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                        prefix:
                                                          type: string
                                                        secretRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                      type: object
                                                    type: array
                                                  image:
                                                    type: string
                                                  imagePullPolicy:
                                                    type: string
                                                  lifecycle:
                                                    properties:
                                                      postStart:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      preStop:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      stopSignal:
                                                        type: string
                                                    type: object
                                                  livenessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  name:
                                                    type: string
                                                  ports:
                                                    items:
                                                      properties:
                                                        containerPort:
                                                          format: int32
                                                          type: integer
                                                        hostIP:
                                                          type: string
                                                        hostPort:
                                                          format: int32
                                                          type: integer
                                                        name:
                                                          type: string
                                                        protocol:
                                                          default: TCP
                                                          type: string
                                                      required:
                                                      - containerPort
                                                      type: object
                                                    type: array
                                                  readinessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  resizePolicy:
                                                    items:
                                                      properties:
                                                        resourceName:
                                                          type: string
                                                        restartPolicy:
                                                          type: string
                                                      required:
                                                      - resourceName
                                                      - restartPolicy
                                                      type: object
                                                    type: array
                                                  resources:
                                                    properties:
                                                      claims:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            request:
                                                              type: string
                                                          required:
                                                          - name
                                                          type: object
                                                        type: array
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-list-type: map
                                                      limits:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  restartPolicy:
                                                    type: string
                                                  restartPolicyRules:
                                                    items:
                                                      properties:
                                                        action:
                                                          type: string
                                                        exitCodes:
                                                          properties:
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                format: int32
                                                                type: integer
                                                              type: array
                                                          required:
                                                          - operator
                                                          type: object
                                                      required:
                                                      - action
                                                      type: object
                                                    type: array
                                                  securityContext:
                                                    properties:
                                                      allowPrivilegeEscalation:
                                                        type: boolean
                                                      appArmorProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      capabilities:
                                                        properties:
                                                          add:
                                                            items:
                                                              type: string
                                                            type: array
                                                          drop:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      privileged:
                                                        type: boolean
                                                      procMount:
                                                        type: string
                                                      readOnlyRootFilesystem:
                                                        type: boolean
                                                      runAsGroup:
                                                        format: int64
                                                        type: integer
                                                      runAsNonRoot:
                                                        type: boolean
                                                      runAsUser:
                                                        format: int64
                                                        type: integer
                                                      seLinuxOptions:
                                                        properties:
                                                          level:
                                                            type: string
                                                          role:
                                                            type: string
                                                          type:
                                                            type: string
                                                          user:
                                                            type: string
                                                        type: object
                                                      seccompProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      windowsOptions:
                                                        properties:
                                                          gmsaCredentialSpec:
                                                            type: string
                                                          gmsaCredentialSpecName:
                                                            type: string
                                                          hostProcess:
                                                            type: boolean
                                                          runAsUserName:
                                                            type: string
                                                        type: object
                                                    type: object
                                                  startupProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  stdin:
                                                    type: boolean
                                                  stdinOnce:
                                                    type: boolean
                                                  terminationMessagePath:
                                                    type: string
                                                  terminationMessagePolicy:
                                                    type: string
                                                  tty:
                                                    type: boolean
                                                  volumeDevices:
                                                    items:
                                                      properties:
                                                        devicePath:
                                                          type: string
                                                        name:
                                                          type: string
                                                      required:
                                                      - name
                                                      - devicePath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - devicePath
                                                    x-kubernetes-list-type: map
                                                  volumeMounts:
                                                    items:
                                                      properties:
                                                        bindMountOptions:
                                                          items:
                                                            type: string
                                                          type: array
                                                        mountPath:
                                                          type: string
                                                        mountPropagation:
                                                          type: string
                                                        name:
                                                          type: string
                                                        readOnly:
                                                          type: boolean
                                                        recursiveReadOnly:
                                                          type: string
                                                        subPath:
                                                          type: string
                                                        subPathExpr:
                                                          type: string
                                                      required:
                                                      - name
                                                      - mountPath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - mountPath
                                                    x-kubernetes-list-type: map
                                                  workingDir:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            dnsConfig:
                                              properties:
                                                nameservers:
                                                  items:
                                                    type: string
                                                  type: array
                                                options:
                                                  items:
                                                    properties:
                                                      name:
                                                        type: string
                                                      value:
                                                        type: string
                                                    type: object
                                                  type: array
                                                searches:
                                                  items:
                                                    type: string
                                                  type: array
                                              type: object
                                            dnsPolicy:
                                              type: string
                                            enableServiceLinks:
                                              type: boolean
                                            ephemeralContainers:
                                              items:
                                                properties:
                                                  args:
                                                    items:
                                                      type: string
                                                    type: array
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                  env:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                        valueFrom:
                                                          properties:
                                                            configMapKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fieldRef:
                                                              properties:
                                                                apiVersion:
                                                                  type: string
                                                                fieldPath:
                                                                  type: string
                                                              required:
                                                              - fieldPath
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fileKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                                path:
                                                                  type: string
                                                                volumeName:
                                                                  type: string
                                                              required:
                                                              - volumeName
                                                              - path
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            resourceFieldRef:
                                                              properties:
                                                                containerName:
                                                                  type: string
                                                                divisor:
                                                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                  x-kubernetes-int-or-string: true
                                                                resource:
                                                                  type: string
                                                              required:
                                                              - resource
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            secretKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                          type: object
                                                      required:
                                                      - name
                                                      type: object
                                                    type: array
                                                  envFrom:
                                                    items:
                                                      properties:
                                                        configMapRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                        prefix:
                                                          type: string
                                                        secretRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                      type: object
                                                    type: array
                                                  image:
                                                    type: string
                                                  imagePullPolicy:
                                                    type: string
                                                  lifecycle:
                                                    properties:
                                                      postStart:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      preStop:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      stopSignal:
                                                        type: string
                                                    type: object
                                                  livenessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  name:
                                                    type: string
                                                  ports:
                                                    items:
                                                      properties:
                                                        containerPort:
                                                          format: int32
                                                          type: integer
                                                        hostIP:
                                                          type: string
                                                        hostPort:
                                                          format: int32
                                                          type: integer
                                                        name:
                                                          type: string
                                                        protocol:
                                                          default: TCP
                                                          type: string
                                                      required:
                                                      - containerPort
                                                      type: object
                                                    type: array
                                                  readinessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  resizePolicy:
                                                    items:
                                                      properties:
                                                        resourceName:
                                                          type: string
                                                        restartPolicy:
                                                          type: string
                                                      required:
                                                      - resourceName
                                                      - restartPolicy
                                                      type: object
                                                    type: array
                                                  resources:
                                                    properties:
                                                      claims:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            request:
                                                              type: string
                                                          required:
                                                          - name
                                                          type: object
                                                        type: array
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-list-type: map
                                                      limits:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  restartPolicy:
                                                    type: string
                                                  restartPolicyRules:
                                                    items:
                                                      properties:
                                                        action:
                                                          type: string
                                                        exitCodes:
                                                          properties:
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                format: int32
                                                                type: integer
                                                              type: array
                                                          required:
                                                          - operator
                                                          type: object
                                                      required:
                                                      - action
                                                      type: object
                                                    type: array
                                                  securityContext:
                                                    properties:
                                                      allowPrivilegeEscalation:
                                                        type: boolean
                                                      appArmorProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      capabilities:
                                                        properties:
                                                          add:
                                                            items:
                                                              type: string
                                                            type: array
                                                          drop:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      privileged:
                                                        type: boolean
                                                      procMount:
                                                        type: string
                                                      readOnlyRootFilesystem:
                                                        type: boolean
                                                      runAsGroup:
                                                        format: int64
                                                        type: integer
                                                      runAsNonRoot:
                                                        type: boolean
                                                      runAsUser:
                                                        format: int64
                                                        type: integer
                                                      seLinuxOptions:
                                                        properties:
                                                          level:
                                                            type: string
                                                          role:
                                                            type: string
                                                          type:
                                                            type: string
                                                          user:
                                                            type: string
                                                        type: object
                                                      seccompProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      windowsOptions:
                                                        properties:
                                                          gmsaCredentialSpec:
                                                            type: string
                                                          gmsaCredentialSpecName:
                                                            type: string
                                                          hostProcess:
                                                            type: boolean
                                                          runAsUserName:
                                                            type: string
                                                        type: object
                                                    type: object
                                                  startupProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  stdin:
                                                    type: boolean
                                                  stdinOnce:
                                                    type: boolean
                                                  targetContainerName:
                                                    type: string
                                                  terminationMessagePath:
                                                    type: string
                                                  terminationMessagePolicy:
                                                    type: string
                                                  tty:
                                                    type: boolean
                                                  volumeDevices:
                                                    items:
                                                      properties:
                                                        devicePath:
                                                          type: string
                                                        name:
                                                          type: string
                                                      required:
                                                      - name
                                                      - devicePath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - devicePath
                                                    x-kubernetes-list-type: map
                                                  volumeMounts:
                                                    items:
                                                      properties:
                                                        bindMountOptions:
                                                          items:
                                                            type: string
                                                          type: array
                                                        mountPath:
                                                          type: string
                                                        mountPropagation:
                                                          type: string
                                                        name:
                                                          type: string
                                                        readOnly:
                                                          type: boolean
                                                        recursiveReadOnly:
                                                          type: string
                                                        subPath:
                                                          type: string
                                                        subPathExpr:
                                                          type: string
                                                      required:
                                                      - name
                                                      - mountPath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - mountPath
                                                    x-kubernetes-list-type: map
                                                  workingDir:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            evictionResponders:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                  priority:
                                                    type: integer
                                                type: object
                                              type: array
                                            hostAliases:
                                              items:
                                                properties:
                                                  hostnames:
                                                    items:
                                                      type: string
                                                    type: array
                                                  ip:
                                                    type: string
                                                required:
                                                - ip
                                                type: object
                                              type: array
                                            hostIPC:
                                              type: boolean
                                            hostNetwork:
                                              type: boolean
                                            hostPID:
                                              type: boolean
                                            hostUsers:
                                              type: boolean
                                            hostname:
                                              type: string
                                            hostnameOverride:
                                              type: string
                                            imagePullSecrets:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              type: array
                                            initContainers:
                                              items:
                                                properties:
                                                  args:
                                                    items:
                                                      type: string
                                                    type: array
                                                  command:
                                                    items:
                                                      type: string
                                                    type: array
                                                  env:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        value:
                                                          type: string
                                                        valueFrom:
                                                          properties:
                                                            configMapKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fieldRef:
                                                              properties:
                                                                apiVersion:
                                                                  type: string
                                                                fieldPath:
                                                                  type: string
                                                              required:
                                                              - fieldPath
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            fileKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                                path:
                                                                  type: string
                                                                volumeName:
                                                                  type: string
                                                              required:
                                                              - volumeName
                                                              - path
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            resourceFieldRef:
                                                              properties:
                                                                containerName:
                                                                  type: string
                                                                divisor:
                                                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                  x-kubernetes-int-or-string: true
                                                                resource:
                                                                  type: string
                                                              required:
                                                              - resource
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            secretKeyRef:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              required:
                                                              - key
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                          type: object
                                                      required:
                                                      - name
                                                      type: object
                                                    type: array
                                                  envFrom:
                                                    items:
                                                      properties:
                                                        configMapRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                        prefix:
                                                          type: string
                                                        secretRef:
                                                          properties:
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                      type: object
                                                    type: array
                                                  image:
                                                    type: string
                                                  imagePullPolicy:
                                                    type: string
                                                  lifecycle:
                                                    properties:
                                                      postStart:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      preStop:
                                                        properties:
                                                          exec:
                                                            properties:
                                                              command:
                                                                items:
                                                                  type: string
                                                                type: array
                                                            type: object
                                                          httpGet:
                                                            properties:
                                                              host:
                                                                type: string
                                                              httpHeaders:
                                                                items:
                                                                  properties:
                                                                    name:
                                                                      type: string
                                                                    value:
                                                                      type: string
                                                                  required:
                                                                  - name
                                                                  - value
                                                                  type: object
                                                                type: array
                                                              path:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                              protocol:
                                                                type: string
                                                              scheme:
                                                                type: string
                                                            required:
                                                            - port
                                                            type: object
                                                          sleep:
                                                            properties:
                                                              seconds:
                                                                format: int64
                                                                type: integer
                                                            required:
                                                            - seconds
                                                            type: object
                                                          tcpSocket:
                                                            properties:
                                                              host:
                                                                type: string
                                                              port:
                                                                x-kubernetes-int-or-string: true
                                                            required:
                                                            - port
                                                            type: object
                                                        type: object
                                                      stopSignal:
                                                        type: string
                                                    type: object
                                                  livenessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  name:
                                                    type: string
                                                  ports:
                                                    items:
                                                      properties:
                                                        containerPort:
                                                          format: int32
                                                          type: integer
                                                        hostIP:
                                                          type: string
                                                        hostPort:
                                                          format: int32
                                                          type: integer
                                                        name:
                                                          type: string
                                                        protocol:
                                                          default: TCP
                                                          type: string
                                                      required:
                                                      - containerPort
                                                      type: object
                                                    type: array
                                                  readinessProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  resizePolicy:
                                                    items:
                                                      properties:
                                                        resourceName:
                                                          type: string
                                                        restartPolicy:
                                                          type: string
                                                      required:
                                                      - resourceName
                                                      - restartPolicy
                                                      type: object
                                                    type: array
                                                  resources:
                                                    properties:
                                                      claims:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            request:
                                                              type: string
                                                          required:
                                                          - name
                                                          type: object
                                                        type: array
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-list-type: map
                                                      limits:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  restartPolicy:
                                                    type: string
                                                  restartPolicyRules:
                                                    items:
                                                      properties:
                                                        action:
                                                          type: string
                                                        exitCodes:
                                                          properties:
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                format: int32
                                                                type: integer
                                                              type: array
                                                          required:
                                                          - operator
                                                          type: object
                                                      required:
                                                      - action
                                                      type: object
                                                    type: array
                                                  securityContext:
                                                    properties:
                                                      allowPrivilegeEscalation:
                                                        type: boolean
                                                      appArmorProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      capabilities:
                                                        properties:
                                                          add:
                                                            items:
                                                              type: string
                                                            type: array
                                                          drop:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      privileged:
                                                        type: boolean
                                                      procMount:
                                                        type: string
                                                      readOnlyRootFilesystem:
                                                        type: boolean
                                                      runAsGroup:
                                                        format: int64
                                                        type: integer
                                                      runAsNonRoot:
                                                        type: boolean
                                                      runAsUser:
                                                        format: int64
                                                        type: integer
                                                      seLinuxOptions:
                                                        properties:
                                                          level:
                                                            type: string
                                                          role:
                                                            type: string
                                                          type:
                                                            type: string
                                                          user:
                                                            type: string
                                                        type: object
                                                      seccompProfile:
                                                        properties:
                                                          localhostProfile:
                                                            type: string
                                                          type:
                                                            type: string
                                                        required:
                                                        - type
                                                        type: object
                                                      windowsOptions:
                                                        properties:
                                                          gmsaCredentialSpec:
                                                            type: string
                                                          gmsaCredentialSpecName:
                                                            type: string
                                                          hostProcess:
                                                            type: boolean
                                                          runAsUserName:
                                                            type: string
                                                        type: object
                                                    type: object
                                                  startupProbe:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                      failureThreshold:
                                                        format: int32
                                                        type: integer
                                                      grpc:
                                                        properties:
                                                          mode:
                                                            type: string
                                                          port:
                                                            format: int32
                                                            type: integer
                                                          service:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          protocol:
                                                            type: string
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                      initialDelaySeconds:
                                                        format: int32
                                                        type: integer
                                                      periodSeconds:
                                                        format: int32
                                                        type: integer
                                                      successThreshold:
                                                        format: int32
                                                        type: integer
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                      terminationGracePeriodSeconds:
                                                        format: int64
                                                        type: integer
                                                      timeoutSeconds:
                                                        format: int32
                                                        type: integer
                                                    type: object
                                                  stdin:
                                                    type: boolean
                                                  stdinOnce:
                                                    type: boolean
                                                  terminationMessagePath:
                                                    type: string
                                                  terminationMessagePolicy:
                                                    type: string
                                                  tty:
                                                    type: boolean
                                                  volumeDevices:
                                                    items:
                                                      properties:
                                                        devicePath:
                                                          type: string
                                                        name:
                                                          type: string
                                                      required:
                                                      - name
                                                      - devicePath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - devicePath
                                                    x-kubernetes-list-type: map
                                                  volumeMounts:
                                                    items:
                                                      properties:
                                                        bindMountOptions:
                                                          items:
                                                            type: string
                                                          type: array
                                                        mountPath:
                                                          type: string
                                                        mountPropagation:
                                                          type: string
                                                        name:
                                                          type: string
                                                        readOnly:
                                                          type: boolean
                                                        recursiveReadOnly:
                                                          type: string
                                                        subPath:
                                                          type: string
                                                        subPathExpr:
                                                          type: string
                                                      required:
                                                      - name
                                                      - mountPath
                                                      type: object
                                                    type: array
                                                    x-kubernetes-list-map-keys:
                                                    - mountPath
                                                    x-kubernetes-list-type: map
                                                  workingDir:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            nodeName:
                                              type: string
                                            nodeSelector:
                                              additionalProperties:
                                                type: string
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            os:
                                              properties:
                                                name:
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            overhead:
                                              additionalProperties:
                                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            preemptionPolicy:
                                              type: string
                                            priority:
                                              format: int32
                                              type: integer
                                            priorityClassName:
                                              type: string
                                            readinessGates:
                                              items:
                                                properties:
                                                  conditionType:
                                                    type: string
                                                required:
                                                - conditionType
                                                type: object
                                              type: array
                                            resourceClaims:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                  resourceClaimName:
                                                    type: string
                                                  resourceClaimTemplateName:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            resources:
                                              properties:
                                                claims:
                                                  items:
                                                    properties:
                                                      name:
                                                        type: string
                                                      request:
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  type: array
                                                  x-kubernetes-list-map-keys:
                                                  - name
                                                  x-kubernetes-list-type: map
                                                limits:
                                                  additionalProperties:
                                                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                              type: object
                                            restartPolicy:
                                              type: string
                                            runtimeClassName:
                                              type: string
                                            schedulerName:
                                              type: string
                                            schedulingGates:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            schedulingGroup:
                                              properties:
                                                podGroupName:
                                                  type: string
                                              type: object
                                            securityContext:
                                              properties:
                                                appArmorProfile:
                                                  properties:
                                                    localhostProfile:
                                                      type: string
                                                    type:
                                                      type: string
                                                  required:
                                                  - type
                                                  type: object
                                                fsGroup:
                                                  format: int64
                                                  type: integer
                                                fsGroupChangePolicy:
                                                  type: string
                                                runAsGroup:
                                                  format: int64
                                                  type: integer
                                                runAsNonRoot:
                                                  type: boolean
                                                runAsUser:
                                                  format: int64
                                                  type: integer
                                                seLinuxChangePolicy:
                                                  type: string
                                                seLinuxOptions:
                                                  properties:
                                                    level:
                                                      type: string
                                                    role:
                                                      type: string
                                                    type:
                                                      type: string
                                                    user:
                                                      type: string
                                                  type: object
                                                seccompProfile:
                                                  properties:
                                                    localhostProfile:
                                                      type: string
                                                    type:
                                                      type: string
                                                  required:
                                                  - type
                                                  type: object
                                                supplementalGroups:
                                                  items:
                                                    format: int64
                                                    type: integer
                                                  type: array
                                                supplementalGroupsPolicy:
                                                  type: string
                                                sysctls:
                                                  items:
                                                    properties:
                                                      name:
                                                        type: string
                                                      value:
                                                        type: string
                                                    required:
                                                    - name
                                                    - value
                                                    type: object
                                                  type: array
                                                windowsOptions:
                                                  properties:
                                                    gmsaCredentialSpec:
                                                      type: string
                                                    gmsaCredentialSpecName:
                                                      type: string
                                                    hostProcess:
                                                      type: boolean
                                                    runAsUserName:
                                                      type: string
                                                  type: object
                                              type: object
                                            serviceAccount:
                                              type: string
                                            serviceAccountName:
                                              type: string
                                            setHostnameAsFQDN:
                                              type: boolean
                                            shareProcessNamespace:
                                              type: boolean
                                            subdomain:
                                              type: string
                                            terminationGracePeriodSeconds:
                                              format: int64
                                              type: integer
                                            tolerations:
                                              items:
                                                properties:
                                                  effect:
                                                    type: string
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  tolerationSeconds:
                                                    format: int64
                                                    type: integer
                                                  value:
                                                    type: string
                                                type: object
                                              type: array
                                            topologySpreadConstraints:
                                              items:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            operator:
                                                              type: string
                                                            values:
                                                              items:
                                                                type: string
                                                              type: array
                                                          required:
                                                          - key
                                                          - operator
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  matchLabelKeys:
                                                    items:
                                                      type: string
                                                    type: array
                                                  maxSkew:
                                                    format: int32
                                                    type: integer
                                                  minDomains:
                                                    format: int32
                                                    type: integer
                                                  nodeAffinityPolicy:
                                                    type: string
                                                  nodeTaintsPolicy:
                                                    type: string
                                                  topologyKey:
                                                    type: string
                                                  whenUnsatisfiable:
                                                    type: string
                                                required:
                                                - maxSkew
                                                - topologyKey
                                                - whenUnsatisfiable
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - topologyKey
                                              - whenUnsatisfiable
                                              x-kubernetes-list-type: map
                                            volumes:
                                              items:
                                                properties:
                                                  awsElasticBlockStore:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      partition:
                                                        format: int32
                                                        type: integer
                                                      readOnly:
                                                        type: boolean
                                                      volumeID:
                                                        type: string
                                                    required:
                                                    - volumeID
                                                    type: object
                                                  azureDisk:
                                                    properties:
                                                      cachingMode:
                                                        type: string
                                                      diskName:
                                                        type: string
                                                      diskURI:
                                                        type: string
                                                      fsType:
                                                        type: string
                                                      kind:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                    required:
                                                    - diskName
                                                    - diskURI
                                                    type: object
                                                  azureFile:
                                                    properties:
                                                      readOnly:
                                                        type: boolean
                                                      secretName:
                                                        type: string
                                                      shareName:
                                                        type: string
                                                    required:
                                                    - secretName
                                                    - shareName
                                                    type: object
                                                  cephfs:
                                                    properties:
                                                      monitors:
                                                        items:
                                                          type: string
                                                        type: array
                                                      path:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      secretFile:
                                                        type: string
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      user:
                                                        type: string
                                                    required:
                                                    - monitors
                                                    type: object
                                                  cinder:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      volumeID:
                                                        type: string
                                                    required:
                                                    - volumeID
                                                    type: object
                                                  configMap:
                                                    properties:
                                                      defaultMode:
                                                        format: int32
                                                        type: integer
                                                      defaultUser:
                                                        type: integer
                                                      items:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            mode:
                                                              format: int32
                                                              type: integer
                                                            path:
                                                              type: string
                                                            user:
                                                              type: integer
                                                          required:
                                                          - key
                                                          - path
                                                          type: object
                                                        type: array
                                                      name:
                                                        type: string
                                                      optional:
                                                        type: boolean
                                                    type: object
                                                  csi:
                                                    properties:
                                                      driver:
                                                        type: string
                                                      fsType:
                                                        type: string
                                                      nodePublishSecretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      readOnly:
                                                        type: boolean
                                                      volumeAttributes:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                    required:
                                                    - driver
                                                    type: object
                                                  downwardAPI:
                                                    properties:
                                                      defaultMode:
                                                        format: int32
                                                        type: integer
                                                      defaultUser:
                                                        type: integer
                                                      items:
                                                        items:
                                                          properties:
                                                            fieldRef:
                                                              properties:
                                                                apiVersion:
                                                                  type: string
                                                                fieldPath:
                                                                  type: string
                                                              required:
                                                              - fieldPath
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            mode:
                                                              format: int32
                                                              type: integer
                                                            path:
                                                              type: string
                                                            resourceFieldRef:
                                                              properties:
                                                                containerName:
                                                                  type: string
                                                                divisor:
                                                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                  x-kubernetes-int-or-string: true
                                                                resource:
                                                                  type: string
                                                              required:
                                                              - resource
                                                              type: object
                                                              x-kubernetes-map-type: atomic
                                                            user:
                                                              type: integer
                                                          required:
                                                          - path
                                                          type: object
                                                        type: array
                                                    type: object
                                                  emptyDir:
                                                    properties:
                                                      medium:
                                                        type: string
                                                      mode:
                                                        type: integer
                                                      sizeLimit:
                                                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                        x-kubernetes-int-or-string: true
                                                    type: object
                                                  ephemeral:
                                                    properties:
                                                      volumeClaimTemplate:
                                                        properties:
                                                          metadata:
                                                            properties:
                                                              annotations:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                              finalizers:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              labels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                              name:
                                                                type: string
                                                              namespace:
                                                                type: string
                                                            type: object
                                                          spec:
                                                            properties:
                                                              accessModes:
                                                                items:
                                                                  type: string
                                                                type: array
                                                              dataSource:
                                                                properties:
                                                                  apiGroup:
                                                                    type: string
                                                                  kind:
                                                                    type: string
                                                                  name:
                                                                    type: string
                                                                required:
                                                                - kind
                                                                - name
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              dataSourceRef:
                                                                properties:
                                                                  apiGroup:
                                                                    type: string
                                                                  kind:
                                                                    type: string
                                                                  name:
                                                                    type: string
                                                                  namespace:
                                                                    type: string
                                                                required:
                                                                - kind
                                                                - name
                                                                type: object
                                                              resources:
                                                                properties:
                                                                  limits:
                                                                    additionalProperties:
                                                                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                      x-kubernetes-int-or-string: true
                                                                    type: object
                                                                  requests:
                                                                    additionalProperties:
                                                                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                      x-kubernetes-int-or-string: true
                                                                    type: object
                                                                type: object
                                                              selector:
                                                                properties:
                                                                  matchExpressions:
                                                                    items:
                                                                      properties:
                                                                        key:
                                                                          type: string
                                                                        operator:
                                                                          type: string
                                                                        values:
                                                                          items:
                                                                            type: string
                                                                          type: array
                                                                      required:
                                                                      - key
                                                                      - operator
                                                                      type: object
                                                                    type: array
                                                                  matchLabels:
                                                                    additionalProperties:
                                                                      type: string
                                                                    type: object
                                                                type: object
                                                                x-kubernetes-map-type: atomic
                                                              storageClassName:
                                                                type: string
                                                              volumeAttributesClassName:
                                                                type: string
                                                              volumeMode:
                                                                type: string
                                                              volumeName:
                                                                type: string
                                                            type: object
                                                        required:
                                                        - spec
                                                        type: object
                                                    type: object
                                                  fc:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      lun:
                                                        format: int32
                                                        type: integer
                                                      readOnly:
                                                        type: boolean
                                                      targetWWNs:
                                                        items:
                                                          type: string
                                                        type: array
                                                      wwids:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                  flexVolume:
                                                    properties:
                                                      driver:
                                                        type: string
                                                      fsType:
                                                        type: string
                                                      options:
                                                        additionalProperties:
                                                          type: string
                                                        type: object
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                    required:
                                                    - driver
                                                    type: object
                                                  flocker:
                                                    properties:
                                                      datasetName:
                                                        type: string
                                                      datasetUUID:
                                                        type: string
                                                    type: object
                                                  gcePersistentDisk:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      partition:
                                                        format: int32
                                                        type: integer
                                                      pdName:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                    required:
                                                    - pdName
                                                    type: object
                                                  gitRepo:
                                                    properties:
                                                      directory:
                                                        type: string
                                                      repository:
                                                        type: string
                                                      revision:
                                                        type: string
                                                    required:
                                                    - repository
                                                    type: object
                                                  glusterfs:
                                                    properties:
                                                      endpoints:
                                                        type: string
                                                      path:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                    required:
                                                    - endpoints
                                                    - path
                                                    type: object
                                                  hostPath:
                                                    properties:
                                                      path:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - path
                                                    type: object
                                                  image:
                                                    properties:
                                                      pullPolicy:
                                                        type: string
                                                      reference:
                                                        type: string
                                                    type: object
                                                  iscsi:
                                                    properties:
                                                      chapAuthDiscovery:
                                                        type: boolean
                                                      chapAuthSession:
                                                        type: boolean
                                                      fsType:
                                                        type: string
                                                      initiatorName:
                                                        type: string
                                                      iqn:
                                                        type: string
                                                      iscsiInterface:
                                                        type: string
                                                      lun:
                                                        format: int32
                                                        type: integer
                                                      portals:
                                                        items:
                                                          type: string
                                                        type: array
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      targetPortal:
                                                        type: string
                                                    required:
                                                    - targetPortal
                                                    - iqn
                                                    - lun
                                                    type: object
                                                  name:
                                                    type: string
                                                  nfs:
                                                    properties:
                                                      path:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      server:
                                                        type: string
                                                    required:
                                                    - server
                                                    - path
                                                    type: object
                                                  persistentVolumeClaim:
                                                    properties:
                                                      claimName:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                    required:
                                                    - claimName
                                                    type: object
                                                  photonPersistentDisk:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      pdID:
                                                        type: string
                                                    required:
                                                    - pdID
                                                    type: object
                                                  portworxVolume:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      volumeID:
                                                        type: string
                                                    required:
                                                    - volumeID
                                                    type: object
                                                  projected:
                                                    properties:
                                                      defaultMode:
                                                        format: int32
                                                        type: integer
                                                      defaultUser:
                                                        type: integer
                                                      sources:
                                                        items:
                                                          properties:
                                                            clusterTrustBundle:
                                                              properties:
                                                                labelSelector:
                                                                  properties:
                                                                    matchExpressions:
                                                                      items:
                                                                        properties:
                                                                          key:
                                                                            type: string
                                                                          operator:
                                                                            type: string
                                                                          values:
                                                                            items:
                                                                              type: string
                                                                            type: array
                                                                        required:
                                                                        - key
                                                                        - operator
                                                                        type: object
                                                                      type: array
                                                                    matchLabels:
                                                                      additionalProperties:
                                                                        type: string
                                                                      type: object
                                                                  type: object
                                                                  x-kubernetes-map-type: atomic
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                                path:
                                                                  type: string
                                                                signerName:
                                                                  type: string
                                                                user:
                                                                  type: integer
                                                              required:
                                                              - path
                                                              type: object
                                                            configMap:
                                                              properties:
                                                                items:
                                                                  items:
                                                                    properties:
                                                                      key:
                                                                        type: string
                                                                      mode:
                                                                        format: int32
                                                                        type: integer
                                                                      path:
                                                                        type: string
                                                                      user:
                                                                        type: integer
                                                                    required:
                                                                    - key
                                                                    - path
                                                                    type: object
                                                                  type: array
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              type: object
                                                            downwardAPI:
                                                              properties:
                                                                items:
                                                                  items:
                                                                    properties:
                                                                      fieldRef:
                                                                        properties:
                                                                          apiVersion:
                                                                            type: string
                                                                          fieldPath:
                                                                            type: string
                                                                        required:
                                                                        - fieldPath
                                                                        type: object
                                                                        x-kubernetes-map-type: atomic
                                                                      mode:
                                                                        format: int32
                                                                        type: integer
                                                                      path:
                                                                        type: string
                                                                      resourceFieldRef:
                                                                        properties:
                                                                          containerName:
                                                                            type: string
                                                                          divisor:
                                                                            pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                                                            x-kubernetes-int-or-string: true
                                                                          resource:
                                                                            type: string
                                                                        required:
                                                                        - resource
                                                                        type: object
                                                                        x-kubernetes-map-type: atomic
                                                                      user:
                                                                        type: integer
                                                                    required:
                                                                    - path
                                                                    type: object
                                                                  type: array
                                                              type: object
                                                            podCertificate:
                                                              properties:
                                                                certificateChainPath:
                                                                  type: string
                                                                credentialBundlePath:
                                                                  type: string
                                                                keyPath:
                                                                  type: string
                                                                keyType:
                                                                  type: string
                                                                maxExpirationSeconds:
                                                                  format: int32
                                                                  type: integer
                                                                signerName:
                                                                  type: string
                                                                user:
                                                                  type: integer
                                                                userAnnotations:
                                                                  additionalProperties:
                                                                    type: string
                                                                  type: object
                                                              required:
                                                              - signerName
                                                              - keyType
                                                              type: object
                                                            secret:
                                                              properties:
                                                                items:
                                                                  items:
                                                                    properties:
                                                                      key:
                                                                        type: string
                                                                      mode:
                                                                        format: int32
                                                                        type: integer
                                                                      path:
                                                                        type: string
                                                                      user:
                                                                        type: integer
                                                                    required:
                                                                    - key
                                                                    - path
                                                                    type: object
                                                                  type: array
                                                                name:
                                                                  type: string
                                                                optional:
                                                                  type: boolean
                                                              type: object
                                                            serviceAccountToken:
                                                              properties:
                                                                audience:
                                                                  type: string
                                                                expirationSeconds:
                                                                  format: int64
                                                                  type: integer
                                                                path:
                                                                  type: string
                                                                user:
                                                                  type: integer
                                                              required:
                                                              - path
                                                              type: object
                                                          type: object
                                                        type: array
                                                    type: object
                                                  quobyte:
                                                    properties:
                                                      group:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      registry:
                                                        type: string
                                                      tenant:
                                                        type: string
                                                      user:
                                                        type: string
                                                      volume:
                                                        type: string
                                                    required:
                                                    - registry
                                                    - volume
                                                    type: object
                                                  rbd:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      image:
                                                        type: string
                                                      keyring:
                                                        type: string
                                                      monitors:
                                                        items:
                                                          type: string
                                                        type: array
                                                      pool:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      user:
                                                        type: string
                                                    required:
                                                    - monitors
                                                    - image
                                                    type: object
                                                  scaleIO:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      gateway:
                                                        type: string
                                                      protectionDomain:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      sslEnabled:
                                                        type: boolean
                                                      storageMode:
                                                        type: string
                                                      storagePool:
                                                        type: string
                                                      system:
                                                        type: string
                                                      volumeName:
                                                        type: string
                                                    required:
                                                    - gateway
                                                    - system
                                                    - secretRef
                                                    type: object
                                                  secret:
                                                    properties:
                                                      defaultMode:
                                                        format: int32
                                                        type: integer
                                                      defaultUser:
                                                        type: integer
                                                      items:
                                                        items:
                                                          properties:
                                                            key:
                                                              type: string
                                                            mode:
                                                              format: int32
                                                              type: integer
                                                            path:
                                                              type: string
                                                            user:
                                                              type: integer
                                                          required:
                                                          - key
                                                          - path
                                                          type: object
                                                        type: array
                                                      optional:
                                                        type: boolean
                                                      secretName:
                                                        type: string
                                                    type: object
                                                  storageos:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      readOnly:
                                                        type: boolean
                                                      secretRef:
                                                        properties:
                                                          name:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-map-type: atomic
                                                      volumeName:
                                                        type: string
                                                      volumeNamespace:
                                                        type: string
                                                    type: object
                                                  vsphereVolume:
                                                    properties:
                                                      fsType:
                                                        type: string
                                                      storagePolicyID:
                                                        type: string
                                                      storagePolicyName:
                                                        type: string
                                                      volumePath:
                                                        type: string
                                                    required:
                                                    - volumePath
                                                    type: object
                                                required:
                                                - name
                                                type: object
                                              type: array
                                              x-kubernetes-list-map-keys:
                                              - name
                                              x-kubernetes-list-type: map
                                            workloadRef:
                                              properties:
                                                name:
                                                  type: string
                                                podGroup:
                                                  type: string
                                                podGroupReplicaKey:
                                                  type: string
                                              type: object
                                          required:
                                          - containers
                                          type: object
                                      type: object
                                    ttlSecondsAfterFinished:
                                      format: int32
                                      type: integer
                                  required:
                                  - template
                                  type: object
                              type: object
                              description: The Job to create.
                            replicas:
                              type: integer
                              format: int32
                              minimum: 0
                              maximum: 2147483647
                              default: 1
                              description: How many Jobs to create.
                            groupName:
                              type: string
                              default: default
                              description: Replicated jobs of one group share a sequence of indexes.
                            dependsOn:
                              type: array
                              items:
                                description: A state that an earlier replicated job must reach.
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The earlier replicated job.
                                  status:
                                    type: string
                                    enum:
                                    - Complete
                                    - Ready
                                    description: The state that all its Jobs must reach.
                                required:
                                - name
                                - status
                              maxItems: 5
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                              - name
                              description: What must happen before these Jobs start.
                          required:
                          - name
                          - template
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - name
                        description: The groups of Jobs.
                      network:
                        description: How pods find each other.
                        type: object
                        properties:
                          enableDNSHostnames:
                            type: boolean
                            description: Whether pods get DNS names. True unless set.
                          subdomain:
                            type: string
                            description: The name of the headless Service. The TrainJob's name unless set.
                          publishNotReadyAddresses:
                            type: boolean
                            description: Whether a pod's name resolves before it is ready. True unless set.
                      successPolicy:
                        description: When the job has succeeded. Unless set, when all Jobs have.
                        type: object
                        properties:
                          operator:
                            type: string
                            enum:
                            - All
                            - Any
                            description: Whether all the targeted Jobs must complete, or any one.
                          targetReplicatedJobs:
                            type: array
                            items:
                              type: string
                            description: The replicated jobs that count. Empty means all.
                        required:
                        - operator
                      failurePolicy:
                        description: What happens when a Job fails. Unless set, the job fails.
                        type: object
                        properties:
                          maxRestarts:
                            type: integer
                            format: int32
                            minimum: 0
                            maximum: 2147483647
                            description: How often all Jobs may be restarted.
                          restartStrategy:
                            type: string
                            enum:
                            - BlockingRecreate
                            - InPlaceRestart
                            - Recreate
                            default: Recreate
                            description: Whether each Job comes back as soon as it is gone, or only once all are gone.
                          rules:
                            type: array
                            items:
                              description: What to do about the failed Jobs that meet all of its requirements.
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: Names the rule in messages.
                                action:
                                  type: string
                                  enum:
                                  - FailJobSet
                                  - RestartJob
                                  - RestartJobAndIgnoreMaxRestarts
                                  - RestartJobSet
                                  - RestartJobSetAndIgnoreMaxRestarts
                                  description: What to do. The two actions that restart a single Job need the JobSet controller.
                                onJobFailureReasons:
                                  type: array
                                  items:
                                    type: string
                                  description: Reasons of the Job's Failed condition. Empty matches any.
                                onJobFailureMessagePatterns:
                                  type: array
                                  items:
                                    type: string
                                  description: Regular expressions to search for in the condition's message. Empty matches any.
                                targetReplicatedJobs:
                                  type: array
                                  items:
                                    type: string
                                  description: The replicated jobs that the rule applies to. Empty means all.
                              required:
                              - action
                            description: The first rule that matches decides. With no match, all Jobs restart.
                      startupPolicy:
                        description: The order in which replicated jobs start.
                        type: object
                        properties:
                          startupPolicyOrder:
                            type: string
                            enum:
                            - AnyOrder
                            - InOrder
                            description: With InOrder, each replicated job waits until the one before it is ready.
                        required:
                        - startupPolicyOrder
                      coordinator:
                        description: A pod whose address all others are told.
                        type: object
                        properties:
                          replicatedJob:
                            type: string
                            description: Its replicated job.
                          jobIndex:
                            type: integer
                            format: int32
                            minimum: 0
                            maximum: 2147483647
                            description: The index of its Job.
                          podIndex:
                            type: integer
                            format: int32
                            minimum: 0
                            maximum: 2147483647
                            description: Its completion index.
                        required:
                        - replicatedJob
                      volumeClaimPolicies:
                        type: array
                        items:
                          description: Claims that all pods of a job share.
                          type: object
                          properties:
                            templates:
                              type: array
                              items:
                                properties:
                                  apiVersion:
                                    type: string
                                  kind:
                                    type: string
                                  metadata:
                                    properties:
                                      annotations:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      finalizers:
                                        items:
                                          type: string
                                        type: array
                                      labels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                    type: object
                                  spec:
                                    properties:
                                      accessModes:
                                        items:
                                          type: string
                                        type: array
                                      dataSource:
                                        properties:
                                          apiGroup:
                                            type: string
                                          kind:
                                            type: string
                                          name:
                                            type: string
                                        required:
                                        - kind
                                        - name
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      dataSourceRef:
                                        properties:
                                          apiGroup:
                                            type: string
                                          kind:
                                            type: string
                                          name:
                                            type: string
                                          namespace:
                                            type: string
                                        required:
                                        - kind
                                        - name
                                        type: object
                                      resources:
                                        properties:
                                          limits:
                                            additionalProperties:
                                              pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                          requests:
                                            additionalProperties:
                                              pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                        type: object
                                      selector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                operator:
                                                  type: string
                                                values:
                                                  items:
                                                    type: string
                                                  type: array
                                              required:
                                              - key
                                              - operator
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      storageClassName:
                                        type: string
                                      volumeAttributesClassName:
                                        type: string
                                      volumeMode:
                                        type: string
                                      volumeName:
                                        type: string
                                    type: object
                                  status:
                                    properties:
                                      accessModes:
                                        items:
                                          type: string
                                        type: array
                                      allocatedResourceStatuses:
                                        additionalProperties:
                                          type: string
                                        type: object
                                        x-kubernetes-map-type: granular
                                      allocatedResources:
                                        additionalProperties:
                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                          x-kubernetes-int-or-string: true
                                        type: object
                                      capacity:
                                        additionalProperties:
                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                          x-kubernetes-int-or-string: true
                                        type: object
                                      conditions:
                                        items:
                                          properties:
                                            lastProbeTime:
                                              format: date-time
                                              type: string
                                            lastTransitionTime:
                                              format: date-time
                                              type: string
                                            message:
                                              type: string
                                            reason:
                                              type: string
                                            status:
                                              type: string
                                            type:
                                              type: string
                                          required:
                                          - type
                                          - status
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys:
                                        - type
                                        x-kubernetes-list-type: map
                                      currentVolumeAttributesClassName:
                                        type: string
                                      healthStatus:
                                        properties:
                                          healthConditions:
                                            items:
                                              properties:
                                                message:
                                                  type: string
                                                reason:
                                                  type: string
                                                status:
                                                  type: string
                                              type: object
                                            type: array
                                          lastTransitionTime:
                                            type: string
                                        type: object
                                      modifyVolumeStatus:
                                        properties:
                                          status:
                                            type: string
                                          targetVolumeAttributesClassName:
                                            type: string
                                        required:
                                        - status
                                        type: object
                                      phase:
                                        type: string
                                    type: object
                                type: object
                              maxItems: 50
                              description: Each becomes the claim `<name>-<TrainJob>`, and a volume of every pod that mounts it.
                            retentionPolicy:
                              description: What becomes of the claims.
                              type: object
                              properties:
                                whenDeleted:
                                  type: string
                                  enum:
                                  - Delete
                                  - Retain
                                  default: Delete
                                  description: Whether the claims are deleted with the job.
                        maxItems: 50
                        description: Claims to create for each job.
                      suspend:
                        type: boolean
                        description: 'Has no effect in a runtime: the TrainJob''s `suspend` replaces it.'
                      managedBy:
                        type: string
                        description: The controller that runs the JobSet.
                      ttlSecondsAfterFinished:
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 2147483647
                        description: Deletes the Jobs and pods this long after the end. The TrainJob stays.
