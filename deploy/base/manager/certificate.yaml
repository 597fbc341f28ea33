# The manager fills and rotates it. It names no data, so applying it again keeps the keys.
apiVersion: v1
kind: Secret
metadata:
  name: training-operator-webhook-cert
