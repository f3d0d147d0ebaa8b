"""Works out scores, findings and verdicts from records. It loads no model."""
