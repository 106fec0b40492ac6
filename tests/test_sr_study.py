"""The comparators of the super-resolution study."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, optimize

import histosynth
from data_modules.tensors import to_tensor
from histosynth.tasks.sr import PCA, SRCNN, Regression
from histosynth.tasks.sr.luma import reflected
from histosynth.tasks.sr.sparse import sparse_codes
from tests.helpers import tissue

METHODS = ["regression", "pca", "sparse", "mvsnn", "srcnn", "autoencoder"]


def patches_and_targets():
    patches = sliding_window_view(tissue(0, 64)[..., 1] / 255, (7, 7)).reshape(-1, 7, 7)
    return patches, np.random.default_rng(0).normal(0, 0.01, (len(patches), 16)) + patches[:, 3, 2:3] ** 2


def predictions(task, patches, targets):
    task.generator.fit(torch.from_numpy(patches).flatten(1), torch.from_numpy(targets))
    return task.generator.predict(torch.from_numpy(patches).float()[:, None]).flatten(1).numpy()


def test_regression_is_ridge_on_the_four_laplace_masks():
    patches, targets = patches_and_targets()
    line = np.array([1.0, -2, 1])
    masks = [np.outer([0, 1, 0], line), np.outer(line, [0, 1, 0]), np.diag(line), np.diag(line)[::-1]]
    features = np.hstack([ndimage.correlate(patches, m[None])[:, 1:-1, 1:-1].reshape(-1, 25) for m in masks])
    features -= features.mean(0)
    ridge = np.sqrt(1e-4 * (features**2).sum(0).mean()) * np.eye(100)
    weights = np.linalg.lstsq(np.vstack([features, ridge]), np.vstack([targets, np.zeros((100, 16))]))[0]
    expected = features @ weights + targets.mean(0)
    np.testing.assert_allclose(predictions(Regression(), patches, targets), expected, atol=1e-4)


def test_pca_is_least_squares_on_the_leading_components():
    patches, targets = patches_and_targets()
    rows = (patches - patches.mean((1, 2), keepdims=True)).reshape(-1, 49)
    scores = np.linalg.svd(rows - rows.mean(0), full_matrices=False)[0][:, :24]
    expected = scores @ scores.T @ targets + targets.mean(0)
    np.testing.assert_allclose(predictions(PCA(), patches, targets), expected, atol=1e-4)


def test_sparse_codes_solve_the_lasso():
    random = np.random.default_rng(0)
    atoms, vector = random.normal(0, 0.3, (16, 10)), random.normal(size=10)

    def cost(parts):
        return 0.5 * (((parts[:16] - parts[16:]) @ atoms - vector) ** 2).sum() + 0.2 * parts.sum()

    best = optimize.minimize(cost, np.zeros(32), bounds=[(0, None)] * 32, tol=1e-14).x
    codes = sparse_codes(torch.from_numpy(vector[None]), torch.from_numpy(atoms), 0.2, 2000)
    np.testing.assert_allclose(codes[0], best[:16] - best[16:], atol=1e-4)


def test_srcnn_has_its_published_size_and_padding_reflects():
    assert sum(weight.numel() for weight in SRCNN().parameters()) == 69_251
    images = torch.rand(1, 1, 5, 6)
    assert torch.equal(reflected(images, 3), torch.nn.functional.pad(images, [3] * 4, "reflect"))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns(method):
    steps = {"mvsnn": 150, "srcnn": 400, "autoencoder": 250}.get(method, 1)
    run = histosynth.fit(f"sr/{method}-smoke", {"trainer.max_steps": steps, "trainer.val_check_interval": steps})
    # SRCNN must first learn to copy its input, which the others start from.
    assert histosynth.test(run).scores["psnr_gain"] > (-2.5 if method == "srcnn" else 0.15)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_upscales_any_size_in_tiles(method, trained):
    model, image = histosynth.load(trained(f"sr/{method}-smoke"), precision="32"), to_tensor(tissue(1, 45, 91))
    assert (model.upscale(image, tile=24).int() - model.upscale(image).int()).abs().max() <= 1
    assert model.upscale(image[:, :1, :2]).shape == (3, 4, 8)


def test_mvsnn_is_labelled_as_our_reconstruction(trained, cli):
    assert "our reconstruction" in cli("test", trained("sr/mvsnn-smoke"))
    assert "our reconstruction" in cli("compare", "run")
