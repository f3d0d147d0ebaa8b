"""Turns an audit file into a plan. It imports no torch."""
