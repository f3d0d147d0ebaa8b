apiVersion: v2
name: biasaudit
description: Runs bias audits of text-to-image models as Kubernetes Jobs, and logs them to MLflow.
type: application
version: 0.3.0
appVersion: 0.3.0
# For Jobs' podReplacementPolicy.
kubeVersion: ">=1.29.0-0"
