"""Audits text-to-image models for bias.

The public surface is the audit file, the command line, result.json, and the names that
`biasaudit.mitigation` exports. All other modules are private.
"""
