"""Runs audits. It is the only package that uses models, MLflow and reports together."""
