"""Models that find people in images and answer a survey's questions."""
