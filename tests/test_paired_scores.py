"""Paired scores against scikit-image, torchmetrics and Pillow."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

import histosynth
from data_modules.tensors import to_tensor
from histosynth.metrics.paired import PAIRED_SCORES, paired_scores
from tests.helpers import checkpoint, image_folder, metrics, save, tissue


def oracle(generated, real):
    x, y = generated / 255, real / 255
    ssim = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    pair = [torch.from_numpy(image).permute(2, 0, 1)[None] for image in (x, y)]
    return {
        "psnr": peak_signal_noise_ratio(y, x, data_range=1),
        "psnr_y": peak_signal_noise_ratio(rgb2ycbcr(y)[..., 0], rgb2ycbcr(x)[..., 0], data_range=255),
        "ssim": structural_similarity(x, y, data_range=1, **ssim),
        "ms_ssim": multiscale_structural_similarity_index_measure(*pair, data_range=1.0).item(),
        "rmse": np.sqrt(np.mean((x - y) ** 2)),
        "mae": np.mean(np.abs(x - y)),
    }


def mean_oracle(pairs):
    rows = [oracle(*pair) for pair in pairs]
    return {name: np.mean([row[name] for row in rows]) for name in PAIRED_SCORES}


def pillow_resize(image, factor):
    size = [int(length * factor) for length in image.shape[1::-1]]
    planes = [
        Image.fromarray(plane.astype(np.float32)).resize(size, Image.BICUBIC) for plane in image.transpose(2, 0, 1)
    ]
    return np.dstack(planes).round().clip(0, 255).astype(np.uint8)


def noisy(image, sigma=12):
    return (image + np.random.default_rng(0).normal(0, sigma, image.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("generated", "real"),
    [
        (noisy(tissue(0, 181, 203)), tissue(0, 181, 203)),
        (tissue(1, 176) // 2, tissue(1, 176)),
        (tissue(2, 200), tissue(3, 200)),
        (noisy(np.full((180, 180, 3), 250), 1), np.full((180, 180, 3), 250, np.uint8)),
        (noisy(tissue(4, 400), 3), tissue(4, 400)),
    ],
)
def test_scores_match_the_libraries_even_under_autocast(generated, real):
    with torch.autocast("cpu", torch.bfloat16):
        row = paired_scores(to_tensor(generated)[None], to_tensor(real)[None])[0]
    assert dict(zip(PAIRED_SCORES, row.tolist(), strict=True)) == pytest.approx(oracle(generated, real), abs=1e-4)


def test_identical_images_score_perfectly_and_finitely():
    image = to_tensor(tissue(0, 176))[None]
    assert paired_scores(image, image)[0].tolist() == pytest.approx([100, 100, 1, 1, 0, 0])


def test_floats_are_refused():
    with pytest.raises(histosynth.UserError, match="uint8"):
        paired_scores(torch.rand(1, 3, 32, 32), torch.rand(1, 3, 32, 32))


def test_seven_images_score_the_same_on_any_ranks_precision_and_batch(trained):
    run = trained("sr/srgan-smoke")
    images = [tissue(100 + number, 180, 182 + 8 * (number % 2)) for number in range(7)]
    for number, image in enumerate(images):
        save(f"images/{number}.png", image)
    data = {"data": "ImageFolder", "data.root": "images"}
    alone = histosynth.test(run, data)
    assert alone.protocol["pairs"] == 7
    for devices, precision in ((2, "bf16-mixed"), (3, "16-mixed")):  # The third rank gets no image.
        assert histosynth.test(run, data | {"trainer.devices": devices, "trainer.precision": precision}) == alone
    assert histosynth.test(run, data | {"data.batch_size": 1}).scores == pytest.approx(alone.scores, abs=1e-4)

    truths = [image[:, : image.shape[1] // 4 * 4] for image in images]
    lows = [pillow_resize(truth, 1 / 4) for truth in truths]
    model = histosynth.load(run, precision="32")
    outputs = {
        "": [model.upscale(to_tensor(low)).permute(1, 2, 0).numpy() for low in lows],
        "bicubic_": [pillow_resize(low, 4) for low in lows],
    }
    for prefix, generated in outputs.items():
        expected = mean_oracle(zip(generated, truths, strict=True))
        assert {name: alone.scores[prefix + name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_the_best_checkpoint_rescores_to_its_logged_value():
    for number, split in enumerate(("train", "val", "test")):
        image_folder(f"images/{split}", 3, first=10 * number)
    run = histosynth.fit(
        "sr/fast-smoke", {"data": "ImageFolder", "data.root": "images", "trainer.val_check_interval": 2}
    )
    best = max((row for row in metrics(run) if "val/psnr" in row), key=lambda row: row["val/psnr"])
    assert checkpoint(run, "best")["global_step"] == best["step"]
    model, truths = histosynth.load(run, precision="32"), [tissue(10 + number) for number in range(3)]
    outputs = [model.upscale(to_tensor(pillow_resize(truth, 1 / 4))).permute(1, 2, 0).numpy() for truth in truths]
    assert np.mean(list(map(peak_signal_noise_ratio, truths, outputs))) == pytest.approx(best["val/psnr"], abs=1e-3)


def test_evaluate_pairs_files_by_stem(cli):
    pairs = [(noisy(tissue(number, 180), 3 + 5 * number), tissue(number, 180)) for number in range(3)]
    for number, (generated, real) in enumerate(pairs):
        save(f"real/class{number}/Image{number}.tif", real)
        save(f"generated/image{number}.png", generated)
    printed = json.loads(cli("evaluate", "--real", "real", "--generated", "generated", "--paired", "--json"))
    assert printed["scores"] == pytest.approx(mean_oracle(pairs), abs=1e-4)
    assert printed["protocol"]["pairs"] == 3


def test_evaluate_leaves_out_what_does_not_apply_and_names_mismatches(refused):
    image_folder("real", 2)
    image_folder("generated", 2)
    results = histosynth.evaluate("real", "generated", paired=True)
    assert "ms_ssim" not in results.scores
    assert "176 px" in results.protocol["left_out"]["ms_ssim"]
    words = ("evaluate", "--real", "real", "--generated", "generated", "--paired")
    save("generated/image1.png", tissue(0, 32))
    assert "generated/image1.png is 32x32" in refused(*words)
    save("generated/image1.jpg", tissue())
    assert "share a stem" in refused(*words)
    for file in Path("generated").glob("image1.*"):
        file.unlink()
    assert "real/image1.png" in refused(*words)
