"""Layers, losses and optimisers that any task may use."""
