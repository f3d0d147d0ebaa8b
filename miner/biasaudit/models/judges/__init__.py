"""The judges: the embedder, and vision-language models. Each gives images their labels."""
