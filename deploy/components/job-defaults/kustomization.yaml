# Your overlay generates the ConfigMap, as docs/shared-cluster.md shows.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: training-operator}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --job-defaults=/job-defaults/defaults.yaml
  - target: {kind: Deployment, name: training-operator}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: training-operator}
      spec:
        template:
          spec:
            containers:
              - name: training-operator
                volumeMounts:
                  - {name: job-defaults, mountPath: /job-defaults, readOnly: true}
            volumes:
              - {name: job-defaults, configMap: {name: training-operator-job-defaults}}
