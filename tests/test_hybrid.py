"""The hybrid GAN's parts, against their definitions."""

import itertools

import numpy as np
import pytest
import torch
from scipy.signal import upfirdn
from torch.nn import functional as F

import histosynth
from histosynth.tasks.synthesis import HybridGAN
from histosynth.tasks.synthesis.filters import blur, blurred_doubling, blurred_halving, haar
from histosynth.tasks.synthesis.spectral_fusion import CrossAttentionFusion, SpectralFilter
from histosynth.tasks.synthesis.window_attention import NoisyAdaIN, VariableWindowAttention
from tests.helpers import metrics


def millions(module):
    return sum(weight.numel() for weight in module.parameters()) / 1e6


def test_the_published_size_and_its_ablations():
    with torch.device("meta"):
        full, local, spatial = (
            HybridGAN(**options).generator for options in ({}, {"varied_windows": False}, {"spectral": False})
        )
    assert millions(full) == pytest.approx(133, abs=1)
    assert millions(full) - millions(spatial) == pytest.approx(92, abs=1)
    assert 0 < millions(full) - millions(local) < 0.2
    attention = [stage.blocks[0].attention for stage in full.stages]
    assert [layer.heads for layer in attention] == [16, 16, 16, 16, 8, 4, 4, 4]
    assert [layer.window for layer in attention] == [4, 8, 8, 8, 8, 8, 8, 8]
    assert [stage.fusion is not None for stage in full.stages] == [True] * 5 + [False] * 3


@pytest.mark.parametrize("size", [16, 50, 96])
def test_any_size_fits_together(size):
    model = HybridGAN(size, width=8, fuse_up_to=12)
    images = model.generator(torch.randn(2, model.latent_size))
    assert images.shape == (2, 3, size, size)
    assert model.discriminator(images).shape == (2, 1)


def attention_by_definition(layer, maps, scale=0.0, offset=(0.0, 0.0)):
    side, window, width = maps.shape[1], layer.window, maps.shape[3]
    queries, pairs = layer.qkv(maps[0]).split([width, 2 * width], dim=2)
    queries, pairs = queries.view(side, side, layer.heads, -1), pairs.view(side, side, layer.heads, -1)
    out, cells = torch.zeros_like(queries), list(itertools.product(range(window), repeat=2))
    for head, y, x in itertools.product(range(layer.heads), range(side), range(side)):
        places = (
            torch.tensor([(x // window * window + j, y // window * window + i) for i, j in cells]) / (side - 1) * 2 - 1
        )
        if head >= layer.heads // 2:
            places = places + scale * (places - places.mean(0)) + torch.tensor(offset) / (side / window)
        read = F.grid_sample(pairs[None, :, :, head].permute(0, 3, 1, 2), places[None, None], align_corners=True)
        keys, values = read[0, :, 0].T.chunk(2, dim=1)
        table = layer.bias_table[head].view(2 * window - 1, -1)
        bias = torch.stack([table[y % window - i + window - 1, x % window - j + window - 1] for i, j in cells])
        out[y, x, head] = (keys @ queries[y, x, head] / keys.shape[1] ** 0.5 + bias).softmax(0) @ values
    return layer.out(out.flatten(2))[None]


@torch.no_grad()
def test_varied_heads_start_as_local_ones_and_then_follow_their_window():
    torch.manual_seed(0)
    layer, local = (VariableWindowAttention(16, side=6, window=3, heads=4, varied=varied) for varied in (True, False))
    for weight in (layer.qkv.weight, layer.out.weight, layer.bias_table):
        weight.normal_(0, 0.4)
    local.load_state_dict(layer.state_dict(), strict=False)
    maps = torch.randn(1, 6, 6, 16)
    for result in (layer(maps), local(maps)):
        torch.testing.assert_close(result, attention_by_definition(layer, maps), atol=1e-4, rtol=0)
    layer.regressor.bias.copy_(torch.tensor([0.5, 0.5, 0.3, -0.7] * 2))
    torch.testing.assert_close(layer(maps), attention_by_definition(layer, maps, 0.5, (0.3, -0.7)), atol=1e-4, rtol=0)


def test_adain_is_instance_norm_with_a_styled_affine():
    layer, maps, styles = NoisyAdaIN(4, 8), torch.randn(2, 5, 5, 4), torch.randn(2, 8)
    scale, shift = layer.style(styles)[..., None, None].chunk(2, dim=1)
    expected = F.instance_norm(maps.permute(0, 3, 1, 2)) * scale + shift
    torch.testing.assert_close(layer(maps, styles, torch.randn(2, 5, 5, 1)), expected.permute(0, 2, 3, 1))


@torch.no_grad()
def test_the_spectral_filter_is_a_circular_convolution():
    layer, maps = SpectralFilter(4, 6), torch.randn(1, 4, 6, 6)
    impulse = torch.zeros(4, 6, 6)
    impulse[:, 1, 2] = 1
    layer.filter.copy_(torch.view_as_real(torch.fft.rfft2(impulse)).flatten(1, 2))
    expected = layer.norm(layer.conv(maps).roll((1, 2), (2, 3)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    torch.testing.assert_close(layer(maps), expected, atol=1e-4, rtol=0)


def test_fusion_crosses_its_residuals():
    layer, branches = CrossAttentionFusion(4), torch.randn(2, 1, 4, 3, 3)
    queries, read = layer.query(torch.cat(list(branches), 1))[0].flatten(1), []
    for branch, key, value in zip(branches, layer.keys, layer.values, strict=True):
        weights = (queries.T @ key(branch)[0].flatten(1) / 2).softmax(1)
        read.append((value(branch)[0].flatten(1) @ weights.T).view(1, 4, 3, 3))
    torch.testing.assert_close(
        layer(*branches), layer.out(torch.cat([branches[1] + read[0], branches[0] + read[1]], 1))
    )


def test_the_filters_match_scipy_and_differentiate_twice():
    image, taps = torch.randn(1, 2, 8, 8, dtype=torch.float64, requires_grad=True), np.array([1, 3, 3, 1]) / 8
    plane = image[0, 1].detach().numpy()
    doubled = upfirdn(2 * taps, upfirdn(2 * taps, plane, up=2, axis=0), up=2, axis=1)[1:-1, 1:-1]
    halved = upfirdn(taps, upfirdn(taps, plane, down=2, axis=0), down=2, axis=1)[1:-1, 1:-1]
    assert np.allclose(blurred_doubling(image)[0, 1].detach(), doubled)
    assert np.allclose(blurred_halving(image)[0, 1].detach(), halved)
    assert torch.autograd.gradcheck(lambda x: blur(x, 2), image)
    assert torch.autograd.gradgradcheck(lambda x: blur(x, 2).square(), image, fast_mode=True)
    basis = haar(torch.eye(16).view(16, 1, 4, 4)).flatten(1)
    torch.testing.assert_close(basis @ basis.T, torch.eye(16))


@torch.no_grad()
def test_joined_sets_share_no_statistics():
    discriminator, images = HybridGAN(16, width=8).discriminator.eval(), torch.randn(12, 3, 16, 16)
    torch.testing.assert_close(
        discriminator(images, sets=2), torch.cat([discriminator(half) for half in images.chunk(2)])
    )


@pytest.mark.parametrize(("varied", "spectral"), [(True, False), (False, True), (False, False)])
def test_ablations_train_with_every_augmentation_and_the_penalty(varied, spectral):
    flags = {
        "model.varied_windows": varied,
        "model.spectral": spectral,
        "data.augment": {"ColorJitter": None, "HEStain": {"method": "preset"}},
    }
    rows = metrics(histosynth.fit("synthesis/hybrid-smoke", flags | {"trainer.max_steps": 6}))
    assert ["train/r1" in row for row in rows] == [True, False, True]
