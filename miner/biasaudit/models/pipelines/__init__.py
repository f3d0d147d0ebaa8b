"""Loads, places and calls a diffusers pipeline."""
