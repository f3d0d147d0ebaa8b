"""Measurements behind the figures in docs/. Run each from the checkout with `python -m`."""
