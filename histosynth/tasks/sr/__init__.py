"""Super-resolution."""

from histosynth.tasks.sr.base import Bicubic, SuperResolution
from histosynth.tasks.sr.compact_network import CompactNetwork
from histosynth.tasks.sr.comparators import SRCNN, Autoencoder
from histosynth.tasks.sr.linear import PCA, Regression
from histosynth.tasks.sr.mvsnn import MVSNN
from histosynth.tasks.sr.sparse import SparseCoding
from histosynth.tasks.sr.srgan import SRGAN
from histosynth.tasks.sr.supervised import SupervisedSR

__all__ = [
    "MVSNN",
    "PCA",
    "SRCNN",
    "SRGAN",
    "Autoencoder",
    "Bicubic",
    "CompactNetwork",
    "Regression",
    "SparseCoding",
    "SuperResolution",
    "SupervisedSR",
]
