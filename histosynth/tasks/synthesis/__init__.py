"""Tissue synthesis."""

from histosynth.tasks.synthesis.base import Synthesis
from histosynth.tasks.synthesis.hybrid import HybridGAN
from histosynth.tasks.synthesis.projected import ProjectedGAN

__all__ = ["HybridGAN", "ProjectedGAN", "Synthesis"]
