"""Works a comparison out from the records of its two sides. It needs no model."""
