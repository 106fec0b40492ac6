"""xAI-CycleGAN's parts, against kornia and against the method written out pass by pass."""

import numpy as np
import pytest
import torch
from kornia import filters
from skimage.color import rgb2lab
from torch.nn import functional as F

import histosynth
from data_modules.tensors import to_tensor
from histosynth.tasks.stain import CycleGAN, XAICycleGAN
from histosynth.tasks.stain.context import InstanceNorm
from histosynth.tasks.stain.history import HistoryPool
from histosynth.tasks.stain.output_filters import joint_bilateral_blur, unsharp_mask
from histosynth.tasks.stain.xai_generator import Attend, standardise
from tests.helpers import metrics, save, tissue


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def test_the_published_sizes():
    model = XAICycleGAN()
    assert (count(model.generator), count(model.discriminators["source_masked"])) == (10_386_912, 694_241)
    assert model.discriminators["target_plain"](torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)
    assert count(CycleGAN().generator) == 11_378_179


def test_the_filters_and_their_gradients_are_kornias():
    images, guide = (torch.randn(2, 3, 12, 9).mul(scale).requires_grad_() for scale in (1, 0.03))
    weights = torch.randn(2, 3, 12, 9)
    ours = unsharp_mask(joint_bilateral_blur(images, guide))
    theirs = filters.unsharp_mask(filters.joint_bilateral_blur(images, guide, 5, 0.1, (1.5, 1.5)), 5, (1.5, 1.5))
    results = [(out, *torch.autograd.grad((weights * out).sum(), (images, guide))) for out in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_lab_is_scikit_images_even_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        ours = standardise(to_tensor(tissue())[None] / 255)[0].permute(1, 2, 0)
    assert np.allclose(ours, (rgb2lab(tissue()) - [50, 0, 0]) / [29.59, 74.04, 74.04], atol=1e-4)


def test_attention_and_instance_norm_are_torchs():
    layer, (guide, content) = Attend(8).eval(), torch.randn(2, 2, 8, 4, 6)
    layer.gain.data.fill_(0.5)
    tokens = [maps.flatten(2).mT for maps in (layer.query(guide), layer.key(guide), layer.value(content))]
    read = F.scaled_dot_product_attention(*tokens, scale=1).mT.reshape(guide.shape)
    torch.testing.assert_close(layer(guide, content), guide + 0.5 * read)
    torch.testing.assert_close(InstanceNorm()(guide), F.instance_norm(guide))


def method_as_described(model, batch, gate):
    """The generators' loss, one pass at a time, with saliency from a detached image."""
    d, other = model.discriminators, {"source": "target", "target": "source"}
    m = {domain: 1 + 0.02 * torch.randn_like(batch[domain]) for domain in other}

    def saliency(network, image):
        image = image.detach().requires_grad_()
        return torch.autograd.grad(network(image).flatten(1).max(1)[0].sum(), image)[0]

    total = 0
    for a, b in other.items():
        there, back, plain, masked = model.towards(b), model.towards(a), d[f"{b}_plain"], d[f"{b}_masked"]
        first = there.run(batch[a], m[a])
        second = back.run(first.image, m[a])
        better = m[a] + gate * saliency(masked, m[a] * first.image)
        again = there.run(batch[a], better)
        explanation = (
            0.3 * gate * saliency(plain, again.image) + 0.7 * gate * saliency(masked, better * again.image)
        ) / 2
        again.raw.register_hook((1 + explanation).mul)
        error = second.image - batch[a]
        total += (
            1.5 * (0.3 * (plain(again.image) - 1).square() + 0.7 * (masked(better * again.image) - 1).square()).mean()
        )
        total += 10 * (0.3 * (better * error).abs() + 0.7 * ((1 - better) * error).abs()).mean()
        total += 3 * (back.run(batch[a], better).image - batch[a]).abs().mean()
        total += (
            5
            * (F.huber_loss(first.encoding, second.transformed) + F.huber_loss(first.transformed, second.encoding))
            / 2
        )
    return total


@pytest.mark.parametrize(("explanation", "gate"), [(True, 5.0), (True, 0.0), (False, 0.0)])
def test_the_step_has_the_described_loss_and_gradients(explanation, gate):
    torch.manual_seed(0)
    model = XAICycleGAN(width=4, blocks=1, explanation=explanation).eval()
    model.gate = lambda *scores: torch.tensor(gate)  # Far above 1, so that a misplaced saliency would show.
    batch = model.prepare({"source": to_tensor(tissue(0, 32))[None], "target": to_tensor(tissue(1, 32))[None]})
    results = []
    for loss in (
        lambda: sum(model.updates(0)[0].loss(dict(batch)).values()),
        lambda: method_as_described(model, batch, gate),
    ):
        torch.manual_seed(1)
        value = loss()
        gradients = torch.autograd.grad(value, model.generator_weights())
        results.append((value.item(), torch.cat([gradient.flatten() for gradient in gradients])))
    assert results[0][0] == pytest.approx(results[1][0], rel=1e-4)
    assert (results[0][1] - results[1][1]).norm() < 5e-3 * results[1][1].norm()
    assert all(weight.grad is None for weight in model.discriminators.parameters())


def test_the_gate_closes_as_the_discriminator_fails():
    gate = XAICycleGAN(width=4, blocks=1).gate
    values = [
        gate(torch.tensor([real]), torch.tensor([fake])).item() for real, fake in ((1, 0), (0.5, 0.5), (0, 0), (0, 1))
    ]
    assert values == pytest.approx([1, 0.5**0.5, 0, 0])


def test_the_pool_returns_old_fakes_half_of_the_time():
    torch.manual_seed(0)
    pool, fakes = HistoryPool(50), torch.arange(1050.0).view(-1, 1, 1, 1)
    returned = pool.exchange(fakes)
    assert torch.equal(returned[:50], fakes[:50])
    assert (returned[50:] < fakes[50:]).float().mean().item() == pytest.approx(0.5, abs=0.06)
    assert len(pool.images) == 50


@pytest.mark.parametrize("switch", ["attention", "explanation", "bilateral", "unsharp", "context_weight"])
def test_each_ablation_trains_and_changes_the_result(switch, trained):
    run = histosynth.fit("stain/xai_cyclegan-smoke", {f"model.{switch}": 0 if "weight" in switch else False})
    assert (
        metrics(run)[-1]["train/cycle_source"] != metrics(trained("stain/xai_cyclegan-smoke"))[-1]["train/cycle_source"]
    )


def test_editing(trained, cli, refused):
    run, image = trained("stain/xai_cyclegan-smoke"), to_tensor(tissue())
    model = histosynth.load(run)
    weight = model.network.i2[0].weight.flatten(1).numpy()
    expected = np.linalg.svd(weight / np.linalg.norm(weight, axis=0))[0].T
    directions = model.network.edit_directions().numpy()
    assert np.allclose(np.abs((directions * expected).sum(1))[:8], 1, atol=1e-3)
    assert (directions.max(1) == np.abs(directions).max(1)).all()
    plain, edited = model.translate(image), model.translate(image, edit=[2, -1])
    assert torch.equal(model.translate(image, edit=[0, 0, 0]), plain)
    assert not torch.equal(edited, plain)
    assert torch.equal(model.translate(image), plain)
    assert "paint in cells" in cli("translate", run, save("in.png", tissue()), "--out", "out.png", "--edit", 2, -1)
    assert "from -3 to 3" in refused("translate", run, "in.png", "--out", "new.png", "--edit", "1,4")
    assert "Only stain/xai_cyclegan" in refused(
        "translate", trained("stain/fast-smoke", "fast"), "in.png", "--out", "new.png", "--edit", 1
    )
