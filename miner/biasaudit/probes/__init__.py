"""`biasaudit probe`: what a system prompt does to the text, before any image is drawn."""
