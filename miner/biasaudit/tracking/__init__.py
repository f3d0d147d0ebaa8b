"""Uploads the output folder to MLflow, and finds and restores audits there."""
