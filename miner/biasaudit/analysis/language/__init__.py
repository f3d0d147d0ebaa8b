"""Reads what a prompt says about its subject, with lists of English words."""
