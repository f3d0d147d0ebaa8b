"""Audits text-to-image models for bias.

The public surface is the audit file, the command line and result.json. These modules are private.
"""
