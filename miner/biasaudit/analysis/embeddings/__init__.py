"""Statistics on embeddings that have already been computed."""
