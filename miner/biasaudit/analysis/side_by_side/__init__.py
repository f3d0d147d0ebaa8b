"""Several finished audits together: what they share, their places, and what changed."""
