"""General helpers that know nothing about audits."""
