# Written by `make generate`. Do not edit.
---
keep:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
crds:
  PyTorchJob:
  - pytorchjobs.kubeflow.org
  TFJob:
  - tfjobs.kubeflow.org
  XGBoostJob:
  - xgboostjobs.kubeflow.org
  MXJob:
  - mxjobs.kubeflow.org
  PaddleJob:
  - paddlejobs.kubeflow.org
  JAXJob:
  - jaxjobs.kubeflow.org
  MPIJob:
  - mpijobs.kubeflow.org
  TrainJob:
  - trainjobs.trainer.kubeflow.org
  - trainingruntimes.trainer.kubeflow.org
  - clustertrainingruntimes.trainer.kubeflow.org
rules:
  manager:
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - secrets
      resourceNames:
      - training-operator-webhook-cert
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - coordination.k8s.io
      resources:
      - leases
      verbs:
      - get
      - create
      - update
  cluster:
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - configmaps
      - services
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - ''
      resources:
      - events
      verbs:
      - list
      - watch
      - create
      - patch
    - apiGroups:
      - ''
      resources:
      - limitranges
      - nodes
      verbs:
      - list
      - watch
    - apiGroups:
      - ''
      resources:
      - pods
      verbs:
      - get
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - ''
      resources:
      - pods/log
      verbs:
      - get
    - apiGroups:
      - ''
      resources:
      - secrets
      verbs:
      - create
      - patch
    - apiGroups:
      - node.k8s.io
      resources:
      - runtimeclasses
      verbs:
      - list
      - watch
    - apiGroups:
      - resource.k8s.io
      resources:
      - resourceclaims
      verbs:
      - list
      - watch
    - apiGroups:
      - scheduling.k8s.io
      resources:
      - priorityclasses
      verbs:
      - list
      - watch
    - apiGroups:
      - scheduling.volcano.sh
      resources:
      - podgroups
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - scheduling.x-k8s.io
      resources:
      - podgroups
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    rules:
    - apiGroups:
      - ''
      resources:
      - pods
      verbs:
      - create
  - kinds:
    - PyTorchJob
    rules:
    - apiGroups:
      - autoscaling
      resources:
      - horizontalpodautoscalers
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - TFJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - XGBoostJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - MXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - PaddleJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/status
      verbs:
      - update
      - patch
  - kinds:
    - JAXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - MPIJob
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - delete
    - apiGroups:
      - batch
      resources:
      - jobs
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - MPIJob
    rules:
    - apiGroups:
      - ''
      resources:
      - pods/exec
      verbs:
      - create
    - apiGroups:
      - ''
      resources:
      - serviceaccounts
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs/status
      verbs:
      - update
      - patch
    - apiGroups:
      - rbac.authorization.k8s.io
      resources:
      - rolebindings
      - roles
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - persistentvolumeclaims
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - jobset.x-k8s.io
      resources:
      - jobsets
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - clustertrainingruntimes
      - trainingruntimes
      verbs:
      - list
      - watch
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs/status
      verbs:
      - update
      - patch
  namespace:
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - configmaps
      - services
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - ''
      resources:
      - events
      verbs:
      - list
      - watch
      - create
      - patch
    - apiGroups:
      - ''
      resources:
      - limitranges
      verbs:
      - list
      - watch
    - apiGroups:
      - ''
      resources:
      - pods
      verbs:
      - get
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - ''
      resources:
      - pods/log
      verbs:
      - get
    - apiGroups:
      - ''
      resources:
      - secrets
      verbs:
      - create
      - patch
    - apiGroups:
      - resource.k8s.io
      resources:
      - resourceclaims
      verbs:
      - list
      - watch
    - apiGroups:
      - scheduling.volcano.sh
      resources:
      - podgroups
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - scheduling.x-k8s.io
      resources:
      - podgroups
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    rules:
    - apiGroups:
      - ''
      resources:
      - pods
      verbs:
      - create
  - kinds:
    - PyTorchJob
    rules:
    - apiGroups:
      - autoscaling
      resources:
      - horizontalpodautoscalers
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - TFJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - XGBoostJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - MXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - PaddleJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/status
      verbs:
      - update
      - patch
  - kinds:
    - JAXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/status
      verbs:
      - update
      - patch
  - kinds:
    - MPIJob
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - delete
    - apiGroups:
      - batch
      resources:
      - jobs
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - MPIJob
    rules:
    - apiGroups:
      - ''
      resources:
      - pods/exec
      verbs:
      - create
    - apiGroups:
      - ''
      resources:
      - serviceaccounts
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs/finalizers
      verbs:
      - update
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs/status
      verbs:
      - update
      - patch
    - apiGroups:
      - rbac.authorization.k8s.io
      resources:
      - rolebindings
      - roles
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - ''
      resources:
      - persistentvolumeclaims
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - jobset.x-k8s.io
      resources:
      - jobsets
      verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainingruntimes
      verbs:
      - list
      - watch
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs
      verbs:
      - list
      - watch
      - patch
      - delete
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs/finalizers
      verbs:
      - update
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs/status
      verbs:
      - update
      - patch
  view:
  - kinds:
    - PyTorchJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/scale
      - pytorchjobs/status
      verbs:
      - get
  - kinds:
    - TFJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs/status
      verbs:
      - get
  - kinds:
    - XGBoostJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs/status
      verbs:
      - get
  - kinds:
    - MXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs/status
      verbs:
      - get
  - kinds:
    - PaddleJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/scale
      - paddlejobs/status
      verbs:
      - get
  - kinds:
    - JAXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/scale
      - jaxjobs/status
      verbs:
      - get
  - kinds:
    - MPIJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs/status
      verbs:
      - get
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainingruntimes
      - trainjobs
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs/status
      verbs:
      - get
  edit:
  - kinds:
    - PyTorchJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs
      verbs:
      - create
      - update
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - pytorchjobs/scale
      verbs:
      - update
      - patch
  - kinds:
    - TFJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - tfjobs
      verbs:
      - create
      - update
      - patch
      - delete
  - kinds:
    - XGBoostJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - xgboostjobs
      verbs:
      - create
      - update
      - patch
      - delete
  - kinds:
    - MXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mxjobs
      verbs:
      - create
      - update
      - patch
      - delete
  - kinds:
    - PaddleJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs
      verbs:
      - create
      - update
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - paddlejobs/scale
      verbs:
      - update
      - patch
  - kinds:
    - JAXJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs
      verbs:
      - create
      - update
      - patch
      - delete
    - apiGroups:
      - kubeflow.org
      resources:
      - jaxjobs/scale
      verbs:
      - update
      - patch
  - kinds:
    - MPIJob
    rules:
    - apiGroups:
      - kubeflow.org
      resources:
      - mpijobs
      verbs:
      - create
      - update
      - patch
      - delete
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      resources:
      - trainjobs
      verbs:
      - create
      - update
      - patch
      - delete
  caBundles:
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    rules:
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - mutatingwebhookconfigurations
      resourceNames:
      - defaulter.training-operator.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - validatingwebhookconfigurations
      resourceNames:
      - validator.training-operator.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - mutatingwebhookconfigurations
      resourceNames:
      - defaulter.trainer.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - validatingwebhookconfigurations
      resourceNames:
      - validator.trainer.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
  stagedCaBundles:
  - kinds:
    - PyTorchJob
    - TFJob
    - XGBoostJob
    - MXJob
    - PaddleJob
    - JAXJob
    - MPIJob
    rules:
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - mutatingwebhookconfigurations
      resourceNames:
      - staged.defaulter.training-operator.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - validatingwebhookconfigurations
      resourceNames:
      - staged.validator.training-operator.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
  - kinds:
    - TrainJob
    rules:
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - mutatingwebhookconfigurations
      resourceNames:
      - staged.defaulter.trainer.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - admissionregistration.k8s.io
      resources:
      - validatingwebhookconfigurations
      resourceNames:
      - staged.validator.trainer.kubeflow.org
      verbs:
      - get
      - list
      - watch
      - update
prerequisites:
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: PREFIX
  value: 1000000000
  preemptionPolicy: Never
  description: No job preempts the manager, and the manager preempts no job.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: PREFIX-metrics-auth
  rules:
  - apiGroups:
    - authentication.k8s.io
    resources:
    - tokenreviews
    verbs:
    - create
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: PREFIX-metrics-auth
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: PREFIX-metrics-auth
  subjects:
  - kind: ServiceAccount
    name: training-operator
    namespace: kubeflow
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: PREFIX-metrics-reader
  rules:
  - nonResourceURLs:
    - /metrics
    verbs:
    - get
helperImages:
  pytorch-init-container-image: docker.io/library/alpine:3.24.3
  mpi-kubectl-delivery-image: docker.io/alpine/kubectl:1.35.4
webhookConfigurations:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: validator.training-operator.kubeflow.org
  webhooks:
  - name: validator.pytorchjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-pytorchjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pytorchjobs
  - name: validator.tfjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-tfjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - tfjobs
  - name: validator.xgboostjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-xgboostjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - xgboostjobs
  - name: validator.mxjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-mxjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mxjobs
  - name: validator.paddlejob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-paddlejob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - paddlejobs
  - name: validator.jaxjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-jaxjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jaxjobs
  - name: validator.mpijob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-kubeflow-org-v1-mpijob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mpijobs
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: defaulter.training-operator.kubeflow.org
  webhooks:
  - name: defaulter.pytorchjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-pytorchjob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pytorchjobs
  - name: defaulter.tfjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-tfjob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - tfjobs
  - name: defaulter.xgboostjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-xgboostjob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - xgboostjobs
  - name: defaulter.mxjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-mxjob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mxjobs
  - name: defaulter.paddlejob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-paddlejob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - paddlejobs
  - name: defaulter.jaxjob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-jaxjob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jaxjobs
  - name: defaulter.mpijob.training-operator.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-kubeflow-org-v1-mpijob
    failurePolicy: Ignore
    sideEffects: None
    rules:
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mpijobs
    reinvocationPolicy: IfNeeded
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: validator.trainer.kubeflow.org
  webhooks:
  - name: validator.trainjob.trainer.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-trainer-kubeflow-org-v1alpha1-trainjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - trainjobs
  - name: validator.trainingruntime.trainer.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-trainer-kubeflow-org-v1alpha1-trainingruntime
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - trainingruntimes
    objectSelector:
      matchExpressions:
      - key: trainer.kubeflow.org/webhook-validation
        operator: NotIn
        values:
        - disabled
  - name: validator.clustertrainingruntime.trainer.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /validate-trainer-kubeflow-org-v1alpha1-clustertrainingruntime
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - clustertrainingruntimes
    objectSelector:
      matchExpressions:
      - key: trainer.kubeflow.org/webhook-validation
        operator: NotIn
        values:
        - disabled
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: defaulter.trainer.kubeflow.org
  webhooks:
  - name: defaulter.trainjob.trainer.kubeflow.org
    admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: training-operator
        namespace: kubeflow
        port: 443
        path: /mutate-trainer-kubeflow-org-v1alpha1-trainjob
    failurePolicy: Fail
    sideEffects: None
    rules:
    - apiGroups:
      - trainer.kubeflow.org
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - trainjobs
kindOfWebhook:
  validator.pytorchjob.training-operator.kubeflow.org: PyTorchJob
  defaulter.pytorchjob.training-operator.kubeflow.org: PyTorchJob
  validator.tfjob.training-operator.kubeflow.org: TFJob
  defaulter.tfjob.training-operator.kubeflow.org: TFJob
  validator.xgboostjob.training-operator.kubeflow.org: XGBoostJob
  defaulter.xgboostjob.training-operator.kubeflow.org: XGBoostJob
  validator.mxjob.training-operator.kubeflow.org: MXJob
  defaulter.mxjob.training-operator.kubeflow.org: MXJob
  validator.paddlejob.training-operator.kubeflow.org: PaddleJob
  defaulter.paddlejob.training-operator.kubeflow.org: PaddleJob
  validator.jaxjob.training-operator.kubeflow.org: JAXJob
  defaulter.jaxjob.training-operator.kubeflow.org: JAXJob
  validator.mpijob.training-operator.kubeflow.org: MPIJob
  defaulter.mpijob.training-operator.kubeflow.org: MPIJob
  validator.trainjob.trainer.kubeflow.org: TrainJob
  defaulter.trainjob.trainer.kubeflow.org: TrainJob
  validator.trainingruntime.trainer.kubeflow.org: TrainJob
  validator.clustertrainingruntime.trainer.kubeflow.org: TrainJob
