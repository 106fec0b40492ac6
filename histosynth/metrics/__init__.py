"""Scores on tensors and features."""
