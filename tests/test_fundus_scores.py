"""The fundus evaluation, against independent definitions."""

import json

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from torchmetrics.functional.classification import binary_auroc, binary_average_precision
from torchmetrics.functional.image import visual_information_fidelity

import histosynth
from data_modules.fundus.base import Retina
from data_modules.tensors import to_tensor
from histosynth.callbacks.retina_probes import confusion, segmenter_curves
from histosynth.metrics.filters import grey_levels
from histosynth.metrics.histograms import divergence, grey_histogram
from histosynth.metrics.segmentation import Curves, logit_counts
from histosynth.metrics.sharpness import sharpness
from histosynth.metrics.vif import vif_table
from histosynth.tasks.fundus import GrownRetinas
from tests.helpers import retina

CPU = torch.device("cpu")


def retinas(seeds):
    return to_tensor(np.stack([Retina(*retina(seed)).cropped(64) for seed in seeds]))


def test_vif_and_its_neighbours_are_torchmetrics():
    references = grey_levels(retinas(range(20))[:, :3])
    queries = torch.cat([grey_levels(retinas([30, 31])[:, :3]), 0.8 * references[17:18]])
    expected = torch.stack(
        [visual_information_fidelity(q.expand(20, 1, 64, 64), references[:, None], reduction="none") for q in queries]
    )
    table = vif_table(queries, references)
    torch.testing.assert_close(table, expected, atol=1e-4, rtol=1e-4)
    assert table.argmax(1).tolist() == [*expected[:2].argmax(1).tolist(), 17]


def test_curves_from_histograms_are_torchmetrics():
    torch.manual_seed(0)
    truth = torch.rand(20_000) < 0.1
    logits = 2 * torch.randn(20_000) + 4 * truth - 3
    curves = Curves.of(logit_counts(logits[:9], truth[:9]) + logit_counts(logits[9:], truth[9:]))
    assert curves.auc == pytest.approx(float(binary_auroc(logits, truth)), abs=1e-4)
    assert curves.average_precision == pytest.approx(float(binary_average_precision(logits, truth)), abs=2e-3)


def test_sharpness_follows_its_definition_and_falls_with_blur():
    def share(grey):
        smooth, edges, sharp = ndimage.median_filter(grey, 3, mode="nearest").astype(int), 0, 0
        for levels, row in zip(grey.astype(int), smooth, strict=True):
            edge = [0 < i < len(row) - 1 and levels[i + 1] != levels[i - 1] for i in range(len(row))]
            for i in np.flatnonzero(edge):
                curvature = sum(abs(row[j + 2] - 2 * row[j] + row[j - 2]) for j in range(i - 2, i + 2))
                contrast = sum(abs(row[j] - row[j - 1]) * edge[j] for j in range(i - 2, i + 2))
                edges, sharp = edges + 1, sharp + (contrast > 0 and curvature >= 2 * contrast)
        return sharp / edges

    grey = np.pad(retina(0)[0][..., 1], 8)
    assert sharpness(grey) == pytest.approx(np.hypot(share(grey), share(grey.T)))
    assert sharpness(ndimage.gaussian_filter(grey, 2)) < 0.7 * sharpness(grey)


def test_histogram_kl_is_scipys():
    sets = retinas(range(3))[:, :3], retinas(range(3, 5))[:, :3] // 2
    counts = [np.bincount(grey_levels(images).long().flatten(), minlength=256) + 1 for images in sets]
    assert divergence(*map(grey_histogram, sets)) == pytest.approx(stats.entropy(*counts))


def test_the_judges_tell_good_samples_from_bad():
    train, test = retinas(range(20)), retinas(range(20, 40))
    mismatched = torch.cat([train[:, :3].roll(1, 0).flip(2), train[:, 3:]], dim=1)
    assert segmenter_curves(train, test, 60, CPU).auc > 0.97 > 0.9 > segmenter_curves(mismatched, test, 60, CPU).auc
    assert confusion(train, test[:, [1, 0, 2]], 40, CPU).tolist() == [[4, 0], [0, 4]]


def test_every_score_has_its_reference_and_pictures_on_any_number_of_ranks(trained):
    run = trained("fundus/fast-smoke")
    scores = histosynth.test(run).scores
    wanted = "ssim_to_real ssim_within histogram_kl vif_nearest sharpness classifier_f1 segmenter_auc tree_memorised"
    assert all(name in scores and f"real_{name}" in scores for name in [*wanted.split(), "fid_random", "kid_random"])
    assert {file.name for file in run.glob("*.png")} == {"evaluation.png", "nearest.png", "nearest-trees.png"}
    assert histosynth.test(run, {"trainer.devices": 2}).scores == pytest.approx(scores)


def test_a_model_that_mirrors_a_patients_tree_is_flagged(trained, monkeypatch):
    run = trained("fundus/fast-smoke")
    seeds = [int(name.split()[1]) for name in json.loads((run / "splits.json").read_text())["train"]]
    monkeypatch.setattr(GrownRetinas, "sample", lambda task, numbers: retinas(seeds[n] for n in numbers)[:, :5].flip(3))
    scores = histosynth.test(run).scores
    assert (scores["tree_copies"], scores["tree_memorisation_flag"]) == (1, 1)
