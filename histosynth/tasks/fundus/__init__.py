"""Fundus synthesis, and the segmenter that annotates its training photographs."""

from histosynth.tasks.fundus.base import RetinaSynthesis
from histosynth.tasks.fundus.grown import GrownRetinas
from histosynth.tasks.fundus.segmenter import Segmenter
from histosynth.tasks.fundus.vae_gan import VAEGAN

__all__ = ["VAEGAN", "GrownRetinas", "RetinaSynthesis", "Segmenter"]
