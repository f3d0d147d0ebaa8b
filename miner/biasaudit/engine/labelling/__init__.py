"""`biasaudit label`: people correct and verify the judge on a finished audit."""
