"""Image sources: pipelines, hosted models, folders and stored audits."""
