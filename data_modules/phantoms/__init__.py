"""Procedurally drawn images whose ground truth is known."""
