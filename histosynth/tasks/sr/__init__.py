"""Super-resolution."""

from histosynth.tasks.sr.base import Bicubic, SuperResolution
from histosynth.tasks.sr.compact_network import CompactNetwork
from histosynth.tasks.sr.srgan import SRGAN
from histosynth.tasks.sr.supervised import SupervisedSR

__all__ = ["SRGAN", "Bicubic", "CompactNetwork", "SuperResolution", "SupervisedSR"]
