"""Scoring, sample grids, logging and checkpoints."""
