"""Mirrors the output folder to MLflow."""
