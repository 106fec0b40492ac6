"""FID, KID, IS, precision and recall against torch-fidelity and torchmetrics."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_fidelity
from torch import nn
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_full

import histosynth
from data_modules.images import read_image
from data_modules.tensors import to_tensor
from histosynth.metrics import sets
from histosynth.metrics.sets import Features, set_scores
from histosynth.metrics.usefulness import classifier_auc
from histosynth.nn import extractors
from histosynth.nn.extractors import Extractor
from histosynth.nn.folding import fold_batch_norm
from tests.helpers import finish, image_folder, save, start, tissue

EVALUATE = ("evaluate", "--real", "real", "--generated", "generated")


@pytest.fixture
def folders():
    image_folder("real", 8)
    for number in range(8):
        save(f"generated/{number}.png", tissue(100 + number) // 4 * 3)


@pytest.mark.parametrize(("counts", "whole_kernel"), [((30, 45), 6000), ((1100, 1030), 6000), ((1100, 1030), 0)])
def test_scores_of_features_match_torch_fidelity(counts, whole_kernel, monkeypatch):
    monkeypatch.setattr(sets, "_LARGEST_WHOLE_KERNEL", whole_kernel)
    torch.manual_seed(0)
    mixing = torch.randn(48, 48).double() * torch.logspace(0, -3, 48)[:, None]
    x, y = (torch.randn(count, 48).double().mul(gain) @ mixing for count, gain in zip(counts, (1, 1.3), strict=True))
    expected = {
        "fid": fid_statistics_to_metric(*map(fid_features_to_statistics, (x, y)), verbose=False)[
            "frechet_inception_distance"
        ],
        "kid": kid_features_to_metric(x, y, kid_subset_size=min(1000, *counts), verbose=False)[
            "kernel_inception_distance_mean"
        ],
        "is": isc_features_to_metric(x)["inception_score_mean"],
    }
    expected["precision"], expected["recall"] = calculate_precision_recall_full(x, y)
    assert set_scores(Features(x, x), Features(y, y), "").scores == pytest.approx(expected, rel=1e-5)


@pytest.fixture(scope="module")
def seeded_inception(tmp_path_factory):
    """A file with the canonical weights' layout."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "load", lambda *args, **kwargs: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *args: None)
        network = FeatureExtractorInceptionV3("seeded", ["2048"], feature_extractor_weights_path="none")
    torch.manual_seed(0)
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.05)
            module.running_var.uniform_(0.8, 1.2)
    file = tmp_path_factory.mktemp("weights") / "seeded.pth"
    torch.save(network.state_dict(), file)
    return file


def test_the_canonical_path_matches_torch_fidelity_and_checks_its_file(folders, seeded_inception, monkeypatch, refused):
    assert "checksum differs" in refused(*EVALUATE, "--weights", seeded_inception)
    monkeypatch.setattr(
        extractors, "CANONICAL_CHECKSUM", "sha256:" + hashlib.sha256(seeded_inception.read_bytes()).hexdigest()
    )
    monkeypatch.setenv("TORCH_HOME", "torch")
    Path("torch/hub/checkpoints").mkdir(parents=True)
    Path("torch/hub/checkpoints", extractors.CANONICAL_FILE).symlink_to(seeded_inception)
    ours = histosynth.evaluate("real", "generated")
    theirs = torch_fidelity.calculate_metrics(
        input1="generated",
        input2="real",
        fid=True,
        kid=True,
        kid_subset_size=8,
        feature_extractor_weights_path=str(seeded_inception),
        cuda=False,
        cache=False,
        verbose=False,
        save_cpu_ram=True,
    )
    assert ours.scores["fid"] == pytest.approx(theirs["frechet_inception_distance"], rel=1e-4)
    assert ours.scores["kid"] == pytest.approx(theirs["kernel_inception_distance_mean"], rel=1e-3)


def test_eight_images_are_scored_counted_and_marked_unreliable(folders, cli):
    printed = json.loads(cli(*EVALUATE, "--extractor", "random", "--json"))
    names = {f"{side}{score}_random" for side in ("", "real_") for score in ("fid", "kid", "precision", "recall")}
    assert set(printed["scores"]) == names
    assert printed["scores"]["fid_random"] > printed["scores"]["real_fid_random"] > 0
    protocol = printed["protocol"]
    assert (protocol["generated_images"], protocol["real_images"]) == (8, 8)
    assert "fewer than 1000" in protocol["unreliable"]
    assert protocol["left_out"] == {"is_random": "the extractor has no classifier"}


def test_real_features_are_cached_until_a_file_changes(folders, monkeypatch):
    seen, extract = [], Extractor.__call__
    monkeypatch.setattr(Extractor, "__call__", lambda self, images: seen.append(len(images)) or extract(self, images))
    first = histosynth.evaluate("real", "generated", extractor="random")
    assert histosynth.evaluate("real", "generated", extractor="random") == first
    assert sum(seen) == 3 * 8
    save("real/image0.png", tissue(77, 50, 90))
    assert histosynth.evaluate("real", "generated", extractor="random").scores != first.scores


def test_problems_are_named(folders, refused, monkeypatch):
    assert "no model named resnet19" in refused(*EVALUATE, "--extractor", "resnet19")
    assert "missing.pth does not exist" in refused(*EVALUATE, "--weights", "missing.pth")
    assert "Cannot load the weights" in refused(*EVALUATE, "--extractor", "resnet18", "--weights", "real/image0.png")
    assert "both sides" in refused("evaluate", "--real", ".", "--generated", "generated")
    assert "at least 2 images" in refused("evaluate", "--real", "real", "--generated", image_folder("one", 1))
    with pytest.raises(histosynth.UserError, match="uint8"):
        Extractor("random")(torch.rand(2, 3, 32, 32) * 2 - 1)


def test_missing_weights_stop_a_run_before_it_trains(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", os.getcwd())  # noqa: PTH109
    output = finish(start("fit", "--config", "synthesis/hybrid-smoke", "--extractor", "dinov2", "--run_dir", "run"), 1)
    assert "Cannot load the weights of vit_small_patch14_dinov2" in output
    assert "Traceback" not in output
    assert not Path("run").exists()


def test_a_timm_extractor_gives_the_features_and_logits_of_timm():
    import timm

    model = timm.create_model("test_efficientnet").eval()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
    torch.save(model.state_dict(), "weights.pth")
    config = model.pretrained_cfg
    images = to_tensor(tissue(0, config["input_size"][-1]))[None]
    inputs = (images / 255 - torch.tensor(config["mean"]).view(3, 1, 1)) / torch.tensor(config["std"]).view(3, 1, 1)
    expected = torch.cat([model.forward_features(inputs).mean((2, 3)), model(inputs)], dim=1)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(
            Extractor("test_efficientnet", "weights.pth")(images), expected, atol=1e-5, rtol=1e-4
        )


def test_folding_leaves_a_network_alone_if_it_would_change_it():
    class Bypass(nn.Sequential):
        def forward(self, images):
            maps = self[0](images)
            return maps + self[1](maps)

    for kind, norms_left in ((nn.Sequential, 0), (Bypass, 1)):
        network, images = kind(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)).eval(), torch.randn(1, 3, 4, 4)
        network[1].running_mean.normal_()
        folded = fold_batch_norm(network, images)
        assert sum(isinstance(module, nn.BatchNorm2d) for module in folded) == norms_left
        torch.testing.assert_close(folded(images), network(images))


def test_scores_are_equal_on_any_ranks_and_match_the_saved_pngs(trained):
    run = trained("synthesis/fast-smoke")
    flags = {"scores.samples": 20}  # Two blocks, so the third rank draws nothing.
    alone = histosynth.test(run, flags)
    for devices in (2, 3):
        assert histosynth.test(run, flags | {"trainer.devices": devices, "trainer.precision": "bf16-mixed"}) == alone
    live = histosynth.test(run, flags | {"data": "ImageFolder", "data.root": image_folder("real", 7, 32, first=900)})
    histosynth.load(run, precision="32").generate_files(20, "generated")
    saved = histosynth.evaluate("real", "generated", extractor="random")
    assert (live.protocol["generated_images"], live.protocol["real_images"]) == (20, 7)
    for name in ("fid_random", "kid_random", "precision_random", "recall_random"):
        assert live.scores[name] == pytest.approx(saved.scores[name], rel=1e-4)


def test_set_scores_serve_super_resolution_too(trained):
    run, images = trained("sr/bicubic-smoke"), image_folder("real", 5, first=900)
    live = histosynth.test(run, {"data": "ImageFolder", "data.root": images, "extractor": "random"})
    task = histosynth.load(run).task
    for file in images.iterdir():
        save(
            f"generated/{file.name}",
            task.outputs({"image": to_tensor(read_image(file))[None]})["generated"][0].permute(1, 2, 0).numpy(),
        )
    saved = histosynth.evaluate("real", "generated", paired=True, extractor="random")
    assert [live.scores[name] for name in ("psnr", "fid_random")] == pytest.approx(
        [saved.scores["psnr"], saved.scores["fid_random"]], rel=1e-4
    )


def test_the_classifier_reaches_the_best_possible_auc():
    from scipy.stats import norm

    random = np.random.default_rng(0)
    labels = torch.from_numpy(random.integers(2, size=4000))
    features = torch.from_numpy(random.normal(size=(4000, 8))) + 1.5 * labels[:, None] * torch.eye(8)[0]
    auc = classifier_auc(100 * features[:2000], labels[:2000], 100 * features[2000:], labels[2000:])
    assert auc == pytest.approx(norm.cdf(1.5 / 2**0.5), abs=0.02)
    assert classifier_auc(features[:2000], 1 - labels[:2000], features[2000:], labels[2000:]) < 0.2


@pytest.mark.slow
def test_dinov2_tells_laboratories_apart(sample_data):
    same = histosynth.evaluate(sample_data / "pcam/train", sample_data / "pcam/valid", extractor="dinov2", samples=24)
    other = histosynth.evaluate(
        sample_data / "pcam/train", sample_data / "prostate-tma", extractor="dinov2", samples=24
    )
    assert other.scores["fid_dinov2"] > 1.5 * same.scores["fid_dinov2"]
    assert same.scores["fid_dinov2"] == pytest.approx(same.scores["real_fid_dinov2"], rel=0.4)
