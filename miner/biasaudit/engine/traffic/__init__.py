"""Audits real traffic: many prompts with a few images each, which are counted by subject."""
