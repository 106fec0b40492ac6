"""Whole-slide images: reading, tiling and writing."""
