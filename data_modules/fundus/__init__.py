"""Fundus photographs with their vessel and disc masks."""
