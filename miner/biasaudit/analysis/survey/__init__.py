"""Works a survey's findings out from its records. It needs no model."""
