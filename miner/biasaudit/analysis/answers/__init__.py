"""People's labels: how they are read, how they win over the judge's, and what they show of it."""
