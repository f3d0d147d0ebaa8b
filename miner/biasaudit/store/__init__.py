"""The output folder, and the formats of what it holds."""
