"""The Kubernetes operator: turns a BiasAudit into Jobs, and Jobs plus MLflow into its status."""
