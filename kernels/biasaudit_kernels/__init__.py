"""Bias scores from text and image embeddings: a fused Triton kernel and its PyTorch reference."""

from biasaudit_kernels.dispatch import gap_scores
from biasaudit_kernels.scores import GapScores

__all__ = ["GapScores", "gap_scores"]
