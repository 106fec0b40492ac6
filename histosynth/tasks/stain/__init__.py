"""Stain translation. A virtual stain is not for diagnosis."""

from histosynth.tasks.stain.base import StainTranslation
from histosynth.tasks.stain.contrastive import ContrastiveTranslator
from histosynth.tasks.stain.cyclegan import CycleGAN
from histosynth.tasks.stain.xai_cyclegan import XAICycleGAN

__all__ = ["ContrastiveTranslator", "CycleGAN", "StainTranslation", "XAICycleGAN"]
