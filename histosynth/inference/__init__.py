"""Applying trained models to files, and scoring files."""
