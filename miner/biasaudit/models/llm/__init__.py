"""Chat models, local and hosted."""
