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
      value: --enable-scheme=JAXJob
- target:
    kind: ValidatingWebhookConfiguration
    name: staged.validator.training-operator.kubeflow.org
  patch: |
    - op: add
      path: /webhooks/-
      value:
        name: validator.jaxjob.training-operator.kubeflow.org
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
- target:
    kind: MutatingWebhookConfiguration
    name: staged.defaulter.training-operator.kubeflow.org
  patch: |
    - op: add
      path: /webhooks/-
      value:
        name: defaulter.jaxjob.training-operator.kubeflow.org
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
