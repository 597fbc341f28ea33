# Written by `make generate`. Do not edit.
---
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    kind: Deployment
    name: training-operator
  patch: |
    - op: add
      path: /spec/replicas
      value: 2
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --enable-scheme=TrainJob
- target:
    kind: ValidatingWebhookConfiguration
    name: staged.validator.trainer.kubeflow.org
  patch: |
    - op: add
      path: /webhooks/-
      value:
        name: validator.trainjob.trainer.kubeflow.org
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
    - op: add
      path: /webhooks/-
      value:
        name: validator.trainingruntime.trainer.kubeflow.org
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
    - op: add
      path: /webhooks/-
      value:
        name: validator.clustertrainingruntime.trainer.kubeflow.org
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
- target:
    kind: MutatingWebhookConfiguration
    name: staged.defaulter.trainer.kubeflow.org
  patch: |
    - op: add
      path: /webhooks/-
      value:
        name: defaulter.trainjob.trainer.kubeflow.org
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
