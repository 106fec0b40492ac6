"""Randomness that follows from the seed, the rank and the step alone."""

import random

import numpy as np
import torch
import xxhash


def derive_seed(*keys: object) -> int:
    """A seed for this combination of keys."""
    return xxhash.xxh3_64_intdigest(repr(keys).encode()) >> 1


def reseed(device: torch.device, *keys: object) -> None:
    """Seed every global generator that a network or a loss might draw from."""
    seed = derive_seed(*keys)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
