"""The one place where prompts become variations, images, embeddings and scores."""
