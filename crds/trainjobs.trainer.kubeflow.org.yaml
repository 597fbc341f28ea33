# Written by `make generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainjobs.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  names:
    kind: TrainJob
    listKind: TrainJobList
    plural: trainjobs
    singular: trainjob
    categories:
    - training-jobs
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Progress
      type: integer
      jsonPath: .status.trainerStatus.progressPercentage
    - name: Restarts
      type: integer
      jsonPath: .status.restarts
    - name: Waiting
      type: string
      jsonPath: .status.waiting.reason
    - name: Remaining
      type: integer
      jsonPath: .status.trainerStatus.estimatedRemainingSeconds
      priority: 1
    - name: Runtime
      type: string
      jsonPath: .spec.runtimeRef.name
      priority: 1
    - name: Condition
      type: string
      jsonPath: .status.conditions[-1:].type
      priority: 1
    subresources:
      status: {}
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
            description: 'One training run: a runtime, and what differs from it.'
            type: object
            properties:
              runtimeRef:
                description: The runtime. The job keeps a copy, so later edits to the runtime do not reach it.
                type: object
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The runtime's name.
                  apiGroup:
                    type: string
                    maxLength: 253
                    default: trainer.kubeflow.org
                    description: The runtime's API group.
                  kind:
                    type: string
                    maxLength: 253
                    default: ClusterTrainingRuntime
                    description: ClusterTrainingRuntime, or TrainingRuntime for one in the job's namespace.
                required:
                - name
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
              trainer:
                description: The training nodes.
                type: object
                properties:
                  image:
                    type: string
                    maxLength: 500
                    description: The image of the container `node`.
                  command:
                    type: array
                    items:
                      type: string
                      maxLength: 1048576
                    maxItems: 128
                    description: Its command. The runtime's `args` still apply.
                  args:
                    type: array
                    items:
                      type: string
                      maxLength: 1048576
                    maxItems: 128
                    description: Its arguments.
                  env:
                    type: array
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
                    maxItems: 128
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                    description: Merged into its environment by name.
                  numNodes:
                    type: integer
                    format: int32
                    minimum: -2147483648
                    maximum: 2147483647
                    description: How many pods train.
                  numProcPerNode:
                    x-kubernetes-int-or-string: true
                    minimum: -2147483648
                    maximum: 2147483647
                    description: Processes in each pod. For PyTorch also `auto`, `cpu` or `gpu`, as in Trainer 2.1.
                  resourcesPerNode:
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
                    description: Merged into the container's resources, name by name.
                  resourceClaimsPerNode:
                    type: array
                    items:
                      description: Devices for each training node, through Dynamic Resource Allocation.
                      type: object
                      properties:
                        name:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The claim's name within the pod.
                        resourceClaimTemplateName:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: A ResourceClaimTemplate in the job's namespace. Each pod gets a claim of its own.
                      required:
                      - name
                      - resourceClaimTemplateName
                    maxItems: 32
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                    description: Merged by name into the pod's claims, and given to the container.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
              initializer:
                description: Downloads.
                type: object
                properties:
                  dataset:
                    description: For the runtime's `dataset-initializer` step.
                    type: object
                    properties:
                      storageUri:
                        type: string
                        maxLength: 2048
                        pattern: ^([A-Za-z][A-Za-z0-9+.-]*://.+)?$
                        description: What to download, passed as STORAGE_URI.
                      env:
                        type: array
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
                        maxItems: 128
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - name
                        description: Merged into the container's environment by name.
                      secretRef:
                        description: A Secret whose keys all become environment variables.
                        type: object
                        properties:
                          name:
                            type: string
                            description: The Secret's name.
                  model:
                    description: For the runtime's `model-initializer` step.
                    type: object
                    properties:
                      storageUri:
                        type: string
                        maxLength: 2048
                        pattern: ^([A-Za-z][A-Za-z0-9+.-]*://.+)?$
                        description: What to download, passed as STORAGE_URI.
                      env:
                        type: array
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
                        maxItems: 128
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - name
                        description: Merged into the container's environment by name.
                      secretRef:
                        description: A Secret whose keys all become environment variables.
                        type: object
                        properties:
                          name:
                            type: string
                            description: The Secret's name.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
              runtimePatches:
                type: array
                items:
                  description: The changes that one person or controller makes.
                  type: object
                  properties:
                    manager:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: Who owns this entry, as a path under a domain such as `example.com/team`.
                    time:
                      type: string
                      format: date-time
                      description: When the entry last changed. Set by the webhook.
                    trainingRuntimeSpec:
                      description: The changes.
                      type: object
                      properties:
                        template:
                          description: Changes to its template.
                          type: object
                          properties:
                            metadata:
                              description: Labels and annotations for the JobSet.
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
                              description: Changes to its spec.
                              type: object
                              properties:
                                replicatedJobs:
                                  type: array
                                  items:
                                    description: Changes to one replicated job.
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        minLength: 1
                                        maxLength: 253
                                        description: A replicated job of the runtime.
                                      template:
                                        description: Changes to its Jobs.
                                        type: object
                                        properties:
                                          metadata:
                                            description: Labels and annotations for the Job.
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
                                            description: Changes to its spec.
                                            type: object
                                            properties:
                                              template:
                                                description: Changes to its pods.
                                                type: object
                                                properties:
                                                  metadata:
                                                    description: Labels and annotations for the pod.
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
                                                    description: Changes to its spec.
                                                    type: object
                                                    properties:
                                                      nodeSelector:
                                                        type: object
                                                        additionalProperties:
                                                          type: string
                                                        description: Merged by key.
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
                                                        description: Merged field by field. Lists are replaced.
                                                      tolerations:
                                                        type: array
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
                                                        maxItems: 128
                                                        description: Replaces the runtime's.
                                                      schedulingGates:
                                                        type: array
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                          required:
                                                          - name
                                                          type: object
                                                        maxItems: 16
                                                        description: Merged by name.
                                                      serviceAccountName:
                                                        type: string
                                                        maxLength: 253
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Replaces the runtime's.
                                                      volumes:
                                                        type: array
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
                                                        maxItems: 128
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged by name.
                                                      initContainers:
                                                        type: array
                                                        items:
                                                          description: Changes to one container.
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                              description: A container of the runtime.
                                                            env:
                                                              type: array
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
                                                              maxItems: 128
                                                              x-kubernetes-list-type: map
                                                              x-kubernetes-list-map-keys:
                                                              - name
                                                              description: Merged by name. The trainer's and the initializers' are set in their own sections.
                                                            volumeMounts:
                                                              type: array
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
                                                              maxItems: 128
                                                              description: Merged by mount path.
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
                                                              description: Merged field by field.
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
                                                              description: Merged name by name, claims included. For the container `node`, the trainer's win.
                                                          required:
                                                          - name
                                                        maxItems: 64
                                                        x-kubernetes-list-type: map
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged by name.
                                                      containers:
                                                        type: array
                                                        items:
                                                          description: Changes to one container.
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                              description: A container of the runtime.
                                                            env:
                                                              type: array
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
                                                              maxItems: 128
                                                              x-kubernetes-list-type: map
                                                              x-kubernetes-list-map-keys:
                                                              - name
                                                              description: Merged by name. The trainer's and the initializers' are set in their own sections.
                                                            volumeMounts:
                                                              type: array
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
                                                              maxItems: 128
                                                              description: Merged by mount path.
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
                                                              description: Merged field by field.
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
                                                              description: Merged name by name, claims included. For the container `node`, the trainer's win.
                                                          required:
                                                          - name
                                                        maxItems: 64
                                                        x-kubernetes-list-type: map
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged by name.
                                                      imagePullSecrets:
                                                        type: array
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                          type: object
                                                          x-kubernetes-map-type: atomic
                                                        maxItems: 64
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged by name.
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
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged field by field.
                                                      terminationGracePeriodSeconds:
                                                        type: integer
                                                        format: int32
                                                        minimum: 0
                                                        maximum: 2147483647
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Replaces the runtime's.
                                                      resourceClaims:
                                                        type: array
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
                                                        maxItems: 32
                                                        x-kubernetes-list-type: map
                                                        x-kubernetes-list-map-keys:
                                                        - name
                                                        x-kubernetes-validations:
                                                        - rule: self == oldSelf
                                                          message: field is immutable
                                                        description: Merged by name.
                                    required:
                                    - name
                                  maxItems: 100
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                  - name
                                  description: Merged by name.
                  required:
                  - manager
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - manager
                description: Changes to the runtime, applied in order. They can be edited while the job is suspended.
              suspend:
                type: boolean
                default: false
                description: Stops the pods, or keeps them from starting.
              activeDeadlineSeconds:
                type: integer
                format: int64
                minimum: 1
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
                description: Fails the job this long after its creation or its latest resume.
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                minimum: 0
                maximum: 2147483647
                description: Deletes the TrainJob, and all it owns, this long after it ends.
              backoffLimit:
                type: integer
                format: int32
                minimum: 0
                maximum: 2147483647
                description: How many retries the job may spend. Defaults to the runtime's.
              recovery:
                description: Whole-job restarts, failure rules and time-outs. Each field defaults to the runtime's.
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
              managedBy:
                type: string
                maxLength: 253
                default: trainer.kubeflow.org/trainjob-controller
                x-kubernetes-validations:
                - rule: self in ['trainer.kubeflow.org/trainjob-controller', 'kueue.x-k8s.io/multikueue']
                  message: must be trainer.kubeflow.org/trainjob-controller or kueue.x-k8s.io/multikueue
                - rule: self == oldSelf
                  message: field is immutable
                description: The controller that runs the job. The operator leaves a job of MultiKueue alone.
              labels:
                type: object
                additionalProperties:
                  type: string
                description: 'From Trainer 2.0 and 2.1: labels for the JobSet.'
              annotations:
                type: object
                additionalProperties:
                  type: string
                description: 'From Trainer 2.0 and 2.1: annotations for the JobSet.'
              podSpecOverrides:
                type: array
                items:
                  description: Changes to pods, in the form of Trainer 2.0.
                  type: object
                  properties:
                    serviceAccountName:
                      type: string
                      description: Replaces the runtime's.
                    nodeSelector:
                      type: object
                      additionalProperties:
                        type: string
                      description: Merged by key.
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
                      description: Merged field by field. Lists are replaced.
                    tolerations:
                      type: array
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
                      maxItems: 128
                      description: Replaces the runtime's.
                    schedulingGates:
                      type: array
                      items:
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                      description: Merged by name.
                    volumes:
                      type: array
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
                      description: Merged by name.
                    initContainers:
                      type: array
                      items:
                        description: Changes to one container, as Trainer 2.0 and 2.1 wrote them.
                        type: object
                        properties:
                          name:
                            type: string
                            description: A container of the runtime.
                          env:
                            type: array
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
                            maxItems: 128
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: Merged by name.
                          volumeMounts:
                            type: array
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
                            description: Merged by mount path.
                        required:
                        - name
                      description: Merged by name.
                    containers:
                      type: array
                      items:
                        description: Changes to one container, as Trainer 2.0 and 2.1 wrote them.
                        type: object
                        properties:
                          name:
                            type: string
                            description: A container of the runtime.
                          env:
                            type: array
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
                            maxItems: 128
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                            description: Merged by name.
                          volumeMounts:
                            type: array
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
                            description: Merged by mount path.
                        required:
                        - name
                      description: Merged by name.
                    imagePullSecrets:
                      type: array
                      items:
                        properties:
                          name:
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      description: Merged by name.
                    targetJobs:
                      type: array
                      items:
                        description: Selects a replicated job.
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: A replicated job of the runtime.
                        required:
                        - name
                      description: The replicated jobs whose pods change.
                  required:
                  - targetJobs
                description: 'From Trainer 2.0: what `runtimePatches` does now.'
              podTemplateOverrides:
                type: array
                items:
                  description: Changes to pods, in the form of Trainer 2.1.
                  type: object
                  properties:
                    targetJobs:
                      type: array
                      items:
                        description: Selects a replicated job.
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: A replicated job of the runtime.
                        required:
                        - name
                      description: The replicated jobs whose pods change.
                    metadata:
                      description: Labels and annotations for the pods.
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
                      description: Changes to their spec.
                      type: object
                      properties:
                        serviceAccountName:
                          type: string
                          description: Replaces the runtime's.
                        nodeSelector:
                          type: object
                          additionalProperties:
                            type: string
                          description: Merged by key.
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
                          description: Merged field by field. Lists are replaced.
                        tolerations:
                          type: array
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
                          maxItems: 128
                          description: Replaces the runtime's.
                        schedulingGates:
                          type: array
                          items:
                            properties:
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          description: Merged by name.
                        volumes:
                          type: array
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
                          description: Merged by name.
                        initContainers:
                          type: array
                          items:
                            description: Changes to one container, as Trainer 2.0 and 2.1 wrote them.
                            type: object
                            properties:
                              name:
                                type: string
                                description: A container of the runtime.
                              env:
                                type: array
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
                                maxItems: 128
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                                description: Merged by name.
                              volumeMounts:
                                type: array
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
                                description: Merged by mount path.
                            required:
                            - name
                          description: Merged by name.
                        containers:
                          type: array
                          items:
                            description: Changes to one container, as Trainer 2.0 and 2.1 wrote them.
                            type: object
                            properties:
                              name:
                                type: string
                                description: A container of the runtime.
                              env:
                                type: array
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
                                maxItems: 128
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                                description: Merged by name.
                              volumeMounts:
                                type: array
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
                                description: Merged by mount path.
                            required:
                            - name
                          description: Merged by name.
                        imagePullSecrets:
                          type: array
                          items:
                            properties:
                              name:
                                type: string
                            type: object
                            x-kubernetes-map-type: atomic
                          description: Merged by name.
                  required:
                  - targetJobs
                description: 'From Trainer 2.1: what `runtimePatches` does now.'
            required:
            - runtimeRef
            x-kubernetes-validations:
            - rule: has(self.trainer) == has(oldSelf.trainer)
              message: trainer is immutable
            - rule: has(self.initializer) == has(oldSelf.initializer)
              message: initializer is immutable
          status:
            description: What the job is doing, and why.
            type: object
            properties:
              restarts:
                type: integer
                format: int64
                description: Retries that count against backoffLimit, or else against the runtime's own limits.
              state:
                type: string
                description: Created, Running, Restarting, Suspended, Complete or Failed.
              conditions:
                type: array
                items:
                  description: A state other than running. The SDK reports Running only for a job that has none.
                  type: object
                  properties:
                    type:
                      type: string
                      description: Suspended, Complete or Failed.
                    status:
                      type: string
                      description: True or False.
                    reason:
                      type: string
                      description: Why, in one word.
                    message:
                      type: string
                      description: Why, in a sentence.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the job entered the state.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that the condition was set for.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Empty while the job starts or runs.
              jobsStatus:
                type: array
                items:
                  description: The batch Jobs of one replicated job, counted.
                  type: object
                  properties:
                    name:
                      type: string
                      description: The replicated job.
                    ready:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: Unfinished Jobs whose pods are all ready or have succeeded.
                    succeeded:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: Jobs that completed.
                    failed:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: Jobs that failed.
                    active:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: Unfinished Jobs that have a pending or running pod.
                    suspended:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: Unfinished Jobs that are suspended.
                  required:
                  - name
                  - ready
                  - succeeded
                  - failed
                  - active
                  - suspended
                maxItems: 100
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                description: Counts by replicated job.
              trainerStatus:
                description: Progress, as the training code reported it.
                type: object
                properties:
                  lastUpdatedTime:
                    type: string
                    format: date-time
                    description: When the report was made.
                  progressPercentage:
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 100
                    description: How much of the training is done.
                  estimatedRemainingSeconds:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: How long the rest will take.
                  metrics:
                    type: array
                    items:
                      description: A figure that the training code reported.
                      type: object
                      properties:
                        name:
                          type: string
                          minLength: 1
                          maxLength: 64
                          description: Such as `loss`.
                        value:
                          type: string
                          minLength: 1
                          maxLength: 64
                          description: Its latest value.
                      required:
                      - name
                      - value
                    maxItems: 256
                    description: Figures such as the loss.
                required:
                - lastUpdatedTime
              execution:
                type: string
                enum:
                - BuiltIn
                - JobSet
                description: 'Who runs the batch Jobs: the JobSet controller, or the operator. It never changes.'
              startTime:
                type: string
                format: date-time
                description: When the job was created or last resumed. The deadline counts from here.
              completionTime:
                type: string
                format: date-time
                description: When the job ended.
              backoffLimit:
                type: integer
                format: int64
                description: 'The limit in force: the job''s own, its annotation''s, its runtime''s or the cluster''s.'
              ledger:
                description: The operator's own records.
                type: object
                properties:
                  succeeded:
                    type: object
                    additionalProperties:
                      type: string
                    description: Replicas that succeeded, and are not run again.
                  retired:
                    type: object
                    additionalProperties:
                      type: string
                    description: Replicas whose present pod is accounted for and has to go.
                  seen:
                    type: object
                    additionalProperties:
                      type: string
                    description: Replicas that may have run in this attempt, so that one which vanishes is noticed.
                  containerRestarts:
                    type: object
                    additionalProperties:
                      type: object
                      additionalProperties:
                        type: string
                    description: By number of restarts already counted, the replicas whose present pod has that many.
                  accounted:
                    type: string
                    description: The beginnings of the UIDs of failed pods that are counted and have to go.
                  resized:
                    type: object
                    additionalProperties:
                      type: string
                    description: Replicas whose pod was made before those counts changed.
                  absent:
                    type: object
                    additionalProperties:
                      type: string
                    description: By their indices among their role's pods, those that the attempt goes on without.
                  hasRun:
                    type: boolean
                    description: Whether the job has ever been running.
                  version:
                    type: integer
                    format: int64
                    description: In version 1, restarts and freeRestarts are those of the failurePolicy and nothing else.
                  attempt:
                    type: integer
                    format: int64
                    description: How many times the whole job was restarted. Pods of an earlier attempt have to go.
                  streak:
                    type: integer
                    format: int64
                    description: Quick failures in a row. Each doubles the wait before a replacement.
                  startingSince:
                    type: string
                    format: date-time
                    description: When the start time-out begins to run. Unset once all pods have started.
                  backoffUntil:
                    type: string
                    format: date-time
                    description: When replacements may be created.
                  suspensions:
                    type: integer
                    format: int64
                    description: How many times the job was suspended after it had started.
                  inPlace:
                    type: integer
                    format: int64
                    description: How many of the latest attempts began in the pods of the one before.
                  released:
                    type: boolean
                    description: The agents may start the latest of those attempts.
                  stalled:
                    type: integer
                    format: int64
                    description: How many attempts in a row got no further than the one before.
                  failedEarly:
                    type: boolean
                    description: lastFailure came before its attempt's first step. Kept with failFast.
                  newestPod:
                    type: string
                    format: date-time
                    description: When the last of this attempt's pods was made. Kept with the agent, once all have started.
                  generation:
                    type: integer
                    format: int64
                    description: The job's generation when its pods had started. Kept if it restarts in place.
                  jobRestarts:
                    type: integer
                    format: int64
                    description: Restarts by a JobSet failurePolicy that count against its maxRestarts.
                  freeJobRestarts:
                    type: integer
                    format: int64
                    description: Restarts by a JobSet's controller that do not.
                  failureAttempt:
                    type: integer
                    format: int64
                    description: The attempt that lastFailure belongs to.
                  tryBegan:
                    type: string
                    format: date-time
                    description: A failure before this time cannot be the cause of lastFailure.
                  sizes:
                    type: object
                    additionalProperties:
                      type: integer
                      format: int64
                    description: The replica counts that the job's pods were made for.
                  groupRestarts:
                    type: object
                    additionalProperties:
                      type: integer
                      format: int64
                    description: How many times each restart group was restarted. Its older pods have to go.
                  warnedNodes:
                    type: object
                    additionalProperties:
                      type: string
                      format: date-time
                    description: For each node with a warning, when the newest pod that has to leave it was made.
                  refundable:
                    type: integer
                    format: int64
                    description: The retries that this restart spent, while a disruption may still show.
                  disruptedAt:
                    type: string
                    format: date-time
                    description: The latest disruption that left the pod's peers running.
                  replacedAt:
                    type: string
                    format: date-time
                    description: When all pods had started again after it.
                  resizing:
                    type: boolean
                    description: The restart in place answers no failure, and only changes how many pods train.
                  grownAt:
                    type: string
                    format: date-time
                    description: When pods that the job had gone on without last joined it.
                  setbacks:
                    type: integer
                    format: int64
                    description: How many times in a row it then lost pods soon again. Each doubles the wait to grow.
              freeRestarts:
                type: integer
                format: int64
                description: Retries that do not.
              waiting:
                description: Why the job is not running in full.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word.
                  message:
                    type: string
                    description: The object concerned, and the words of whatever holds it up.
                required:
                - reason
              lastFailure:
                description: The first pod to fail in the latest attempt that had a failure.
                type: object
                properties:
                  pod:
                    type: string
                    description: The pod's name. Empty if nothing shows in which pod the failure began.
                  reason:
                    type: string
                    description: The cause, such as Error, OOMKilled, Evicted or Deleted.
                  time:
                    type: string
                    format: date-time
                    description: When it failed.
                  node:
                    type: string
                    description: Where it ran.
                  container:
                    type: string
                    description: The container that failed.
                  exitCode:
                    type: integer
                    format: int64
                    description: That container's exit code.
                  message:
                    type: string
                    description: The termination message, or the words of whatever stopped the pod.
                  disrupted:
                    type: boolean
                    description: True if the pod was preempted, evicted, deleted or lost with its node.
                  rank:
                    type: integer
                    format: int64
                    description: The rank that failed first, if the agent could tell. The exit code is then that rank's.
                  category:
                    type: string
                    description: 'The kind of fault: Program, OutOfMemory, Device, Network, Node or Unknown.'
                required:
                - pod
                - reason
                - time
              handledException:
                type: string
                description: An exception that stopped a rank's work, in a job that succeeded all the same.
              skippedAgent:
                type: string
                description: Why it runs without its default agent.
              attempts:
                type: array
                items:
                  description: One run of the job. A retry, a suspend or the end of the job ends it.
                  type: object
                  properties:
                    number:
                      type: integer
                      format: int64
                      description: Counts from 0, as TRAINING_ATTEMPT does.
                    startTime:
                      type: string
                      format: date-time
                      description: When the operator began it.
                    endTime:
                      type: string
                      format: date-time
                      description: When it ended. For a hang, the time of the last progress. Unset while it goes on.
                    cause:
                      type: string
                      description: The failure's reason, or else Restarted, Suspended, Succeeded or why the job failed.
                    failure:
                      description: The first pod to fail in it, with a shortened message.
                      type: object
                      properties:
                        pod:
                          type: string
                          description: The pod's name. Empty if nothing shows in which pod the failure began.
                        reason:
                          type: string
                          description: The cause, such as Error, OOMKilled, Evicted or Deleted.
                        time:
                          type: string
                          format: date-time
                          description: When it failed.
                        node:
                          type: string
                          description: Where it ran.
                        container:
                          type: string
                          description: The container that failed.
                        exitCode:
                          type: integer
                          format: int64
                          description: That container's exit code.
                        message:
                          type: string
                          description: The termination message, or the words of whatever stopped the pod.
                        disrupted:
                          type: boolean
                          description: True if the pod was preempted, evicted, deleted or lost with its node.
                        rank:
                          type: integer
                          format: int64
                          description: The rank that failed first, if the agent could tell. The exit code is then that rank's.
                        category:
                          type: string
                          description: 'The kind of fault: Program, OutOfMemory, Device, Network, Node or Unknown.'
                      required:
                      - pod
                      - reason
                      - time
                    firstStepTime:
                      type: string
                      format: date-time
                      description: When its first step ended.
                    firstStep:
                      type: integer
                      format: int64
                      description: That step's number.
                    lastStepTime:
                      type: string
                      format: date-time
                      description: When its last step ended.
                    lastStep:
                      type: integer
                      format: int64
                      description: That step's number.
                    numbered:
                      type: boolean
                      description: If false, its steps count from 1, wherever it resumed.
                    redoneSteps:
                      type: integer
                      format: int64
                      description: How many earlier steps it does again, if known.
                    start:
                      type: string
                      description: Warm or Cold, for a retry under the agent.
                    coldReason:
                      type: string
                      description: Why it was cold.
                    startsOver:
                      type: boolean
                      description: Whether it began at the job's first step again.
                    pods:
                      type: integer
                      format: int64
                      description: How many pods trained, if fewer than all.
                  required:
                  - number
                  - startTime
                description: The last ten attempts, oldest first.
              timeSpent:
                description: Where the job's time went.
                type: object
                properties:
                  queued:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Suspended, or waiting for quota, a gang scheduler or a node.
                  starting:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: From the queue until the first step, or else until all pods run.
                  running:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Training. Where no steps are seen, it includes lost work.
                  recovering:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: From a failure or a hang until the next step, or else until all pods run.
                  redone:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: Steps that a later attempt did again.
                  phase:
                    type: string
                    enum:
                    - queued
                    - recovering
                    - running
                    - starting
                    description: The current phase. Unset once the job has ended.
                  since:
                    type: string
                    format: date-time
                    description: When the figures were last brought up to date.
                  accelerators:
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                    description: The GPUs and other accelerators that the job's pods ask for, in all.
              timeline:
                description: When its phase changed.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              steps:
                description: Has step, secondsPerStep, lastStepTime, slowRanks and slowdowns.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              series:
                description: The step time and the reported metrics, for plots.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              failedNodes:
                type: array
                items:
                  description: A node on which failures of the job began.
                  type: object
                  properties:
                    name:
                      type: string
                      description: The node's name.
                    failures:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 2147483647
                      description: How many began there.
                    avoidance:
                      type: string
                      enum:
                      - Preferred
                      - Required
                      description: Required keeps new pods off it. Preferred lets them use it if they fit nowhere else.
                  required:
                  - name
                  - failures
                description: Where failures began. Only for a job with recovery.avoidNodeAfter.
              podsStopBy:
                type: string
                format: date-time
                description: Until when the pods that outlive the job may be saving, before they are stopped.
              defaults:
                description: The cluster's defaults that the job started with. It keeps them if the cluster's change.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                type: integer
                format: int64
                description: The metadata.generation that this status is about. Unset if an older operator wrote it.
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$') && size(self.metadata.name) <= 63
          message: metadata.name must start with a letter, hold only a-z, 0-9 and '-', and be at most 63 characters
