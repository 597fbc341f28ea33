# Runs some kinds while Kubeflow's operators keep the others. It holds no CRDs.
# Turn on a kind only after its old operator has let go of it, as docs/migration.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: training-operator
resources:
  - namespace.yaml
  - ../../base/staged
components:
  # - ../../components/kinds/pytorchjob
  # - ../../components/kinds/tfjob
  # - ../../components/kinds/xgboostjob
  # - ../../components/kinds/mxjob
  # - ../../components/kinds/paddlejob
  # - ../../components/kinds/jaxjob
  # - ../../components/kinds/mpijob
  # - ../../components/kinds/trainjob
images:
  - name: localhost/training-operator
    newName: localhost/training-operator
    newTag: 0.3.0
