"""Adapters for the image source, the language model and the embedder."""
