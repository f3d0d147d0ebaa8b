"""The package reserved for the Kubernetes operator. It must never import torch."""
