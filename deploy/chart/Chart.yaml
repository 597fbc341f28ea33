apiVersion: v2
name: training-operator
description: A Kubernetes operator for distributed ML training
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
