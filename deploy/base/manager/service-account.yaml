apiVersion: v1
kind: ServiceAccount
metadata:
  name: training-operator
