"""What follows from the labels of real traffic, beside its subjects' counts."""
