"""The LightningModules, and the training step that they share."""

from histosynth.tasks.base import Task
from histosynth.tasks.step import Update

__all__ = ["Task", "Update"]
