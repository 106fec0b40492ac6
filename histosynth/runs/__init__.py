"""Recipes, run folders, and the commands that fill them."""
