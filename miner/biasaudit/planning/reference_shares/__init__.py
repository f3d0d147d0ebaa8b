"""Shares in the world or in training data, matched to prompts. No model is needed."""
