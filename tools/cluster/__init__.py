"""A real Kubernetes for tests and benchmarks. `with-cluster` starts and stops it."""
