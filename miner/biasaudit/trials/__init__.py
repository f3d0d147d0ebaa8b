"""`biasaudit mitigate`: each trial is an ordinary audit, compared with the model as it was."""
