"""The super-resolution models, and `upscale`."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import histosynth
from data_modules.tensors import to_tensor
from histosynth.inference.upscaler import Upscaler
from histosynth.nn.pixels import from_unit
from histosynth.nn.soap import Soap
from histosynth.nn.tiling import measure_reach
from histosynth.tasks.sr import SRGAN, CompactNetwork, SupervisedSR
from histosynth.tasks.sr.resize import Enlarge, resize
from tests.helpers import checkpoint, image_folder, metrics, save, tissue


def test_srgan_has_the_published_size():
    model = SRGAN()
    counts = [sum(weight.numel() for weight in net.parameters()) for net in (model.generator, model.discriminator)]
    assert counts == pytest.approx([1.55e6, 23.6e6], rel=0.005)


def test_srgan_passes_through_its_three_phases():
    run = histosynth.fit("sr/srgan-smoke", {"trainer.val_check_interval": 2, "trainer.max_steps": 8})
    assert ["train/adversarial" in row for row in metrics(run)] == [False, False, True, True]
    assert checkpoint(run, "srresnet")["global_step"] <= 4 < checkpoint(run, "best")["global_step"]
    assert not checkpoint(run, "srresnet")["optimizer_states"][1]["state"]
    for steps, rate in ((8, 3e-3), (9, 3e-4)):
        optimizers = checkpoint(histosynth.resume(run, {"trainer.max_steps": steps}))["optimizer_states"]
        assert [state["param_groups"][0]["lr"] for state in optimizers] == pytest.approx([rate] * 2)


def test_the_perceptual_loss_uses_vgg_relu5_4_and_stays_out_of_checkpoints(refused):
    import torchvision

    ours = SRGAN(perceptual=True, vgg_weights="random").perceptual_loss
    theirs = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"])[:36]
    theirs.load_state_dict(nn.Sequential(*list(ours.features.load())[1:]).state_dict())
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    x, y = torch.rand(2, 1, 3, 32, 32)
    expected = (theirs(normalise(x)) - theirs(normalise(y))).square().mean()
    assert ours(2 * x - 1, 2 * y - 1).item() == pytest.approx(expected.item(), rel=1e-3)

    run = histosynth.fit(
        "sr/srgan-smoke", {"model.perceptual": True, "model.vgg_weights": "random", "trainer.max_steps": 5}
    )
    assert "train/perceptual" in metrics(run)[-1]
    assert (run / "checkpoints/last.ckpt").stat().st_size < 2**21
    words = ("fit", "--config", "sr/srgan-smoke", "--model.perceptual", "true", "--model.vgg_weights", "vgg.pth")
    assert "vgg.pth does not exist" in refused(*words)


def test_the_fast_recipe_learns_to_beat_bicubic():
    run = histosynth.fit(
        "sr/fast-smoke", {"trainer.max_steps": 250, "trainer.val_check_interval": 250, "checkpoint.every_steps": None}
    )
    assert histosynth.test(run).scores["psnr_gain"] > 1


def test_both_of_srgans_networks_learn():
    flags = {"model.pretrain_steps": 200, "model.adversarial_steps": 60, "trainer.max_steps": 260, "model.width": 16}
    flags |= {"model.discriminator_width": 8, "model.lr": 1e-3, "data.crop": 96}
    rows = metrics(
        histosynth.fit("sr/srgan-smoke", flags | {"trainer.val_check_interval": 260, "checkpoint.every_steps": None})
    )
    assert rows[-1]["val/psnr"] > 21  # The mean colour scores about 17.
    errors = [row["train/discriminator_real"] + row["train/discriminator_fake"] for row in rows[-15:]]
    assert np.percentile(errors, 25) < 1  # Chance is 1.39, and the two networks take turns at winning.


def test_soap_beats_adam_on_a_badly_conditioned_problem():
    def final_loss(optimizer_type):
        torch.manual_seed(0)
        inputs = torch.randn(256, 16) * torch.logspace(0, -2, 16) @ torch.linalg.qr(torch.randn(16, 16))[0]
        targets, layer = inputs @ torch.randn(16, 8), nn.Linear(16, 8)
        optimizer = optimizer_type(layer.parameters(), 0.05)
        for step in range(300):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 300)
            optimizer.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert final_loss(Soap) < final_loss(torch.optim.Adam) / 100


@pytest.mark.parametrize("shape", [(48, 64), (300, 280)])
@pytest.mark.parametrize("factor", [0.25, 4])
def test_resizing_is_pillows(shape, factor):
    plane = np.random.default_rng(0).random(shape, np.float32)
    height, width = (int(length * factor) for length in shape)
    expected = np.asarray(Image.fromarray(plane).resize((width, height), Image.BICUBIC))
    assert np.abs(resize(torch.from_numpy(plane)[None, None], height, width)[0, 0].numpy() - expected).max() < 1e-5


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_compact_network_starts_as_bicubic(scale):
    low, inner = torch.rand(1, 3, 20, 24), slice(2 * scale, -2 * scale)
    ours, bicubic = CompactNetwork(8, 2, scale)(low), Enlarge(scale)(low)
    torch.testing.assert_close(ours[..., inner, inner], bicubic[..., inner, inner])


def test_reach_is_measured_exactly():
    assert measure_reach(CompactNetwork(8, 3), scale=4) == 2 + 3 + 1
    assert measure_reach(Enlarge(4), scale=4) == 2
    assert measure_reach(nn.Sequential(nn.Conv2d(3, 3, (1, 7), padding=(0, 3)))) == 3
    assert measure_reach(nn.InstanceNorm2d(3)) is None


@pytest.mark.parametrize("recipe", ["sr/fast-smoke", "sr/srgan-smoke", "sr/bicubic-smoke"])
@pytest.mark.parametrize("tile", [16, 50])
def test_tiles_show_no_seams(recipe, tile, trained, cli):
    run, image = trained(recipe), tissue(0, 101, 77)
    cli("upscale", run, save("in.png", image), "--out", "out.png", "--tile", tile, "--precision", 32)
    with torch.no_grad():
        whole = from_unit(histosynth.load(run).network(to_tensor(image)[None] / 255))[0].permute(1, 2, 0).numpy()
    difference = np.abs(np.asarray(Image.open("out.png"), int) - whole)
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


def test_a_network_that_cannot_be_tiled_is_refused():
    model = Upscaler(SupervisedSR(nn.Sequential(nn.Conv2d(3, 12, 1), nn.InstanceNorm2d(12), nn.PixelShuffle(2))))
    with pytest.raises(histosynth.UserError, match="--tile 64"):
        model.upscale(to_tensor(tissue()), tile=32)


@pytest.mark.parametrize("recipe", ["sr/fast-smoke", "sr/srgan-smoke"])
def test_the_default_precision_stays_within_45_db(recipe, trained):
    run, image = trained(recipe), to_tensor(tissue(5))
    default, exact = (histosynth.load(run, precision=precision).upscale(image) / 255 for precision in ("auto", "32"))
    assert (default - exact).square().mean() < 10**-4.5


def test_the_output_is_never_whole_in_memory():
    save("tall.png", np.tile(tissue(), (40, 2, 1)))
    model = histosynth.load("bicubic")
    tracemalloc.start()
    model.upscale_files("tall.png", "out.png", tile=64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Image.open("out.png").size == (512, 10240)
    assert peak < 512 * 10240 * 3 / 3


def test_a_folder_keeps_its_paths_and_loses_no_input(cli, refused):
    for name in ("a.jpg", "a.tif", "deep/er/b.v1.PNG"):
        save(f"in/{name}", tissue(height=1, width=9))
    cli("upscale", "bicubic", "in", "--out", "in/out")
    assert "--overwrite" in refused("upscale", "bicubic", "in", "--out", "in/out")
    cli("upscale", "bicubic", "in", "--out", "in/out", "--overwrite")
    written = sorted(str(file.relative_to("in/out")) for file in Path("in/out").rglob("*.*"))
    assert written == ["a.jpg.png", "a.tif.png", "deep/er/b.v1.png"]
    assert Image.open("in/out/a.tif.png").size == (36, 4)


def test_inputs_are_never_replaced_and_a_bad_one_does_not_stop_the_rest(refused):
    image_folder("in", 2)
    assert "would replace the input" in refused("upscale", "bicubic", "in", "--out", "in", "--overwrite")
    Path("in/broken.jpg").write_text("not an image")
    assert "broken.jpg" in refused("upscale", "bicubic", "in", "--out", "out")
    assert sorted(file.name for file in Path("out").iterdir()) == ["image0.png", "image1.png"]


@pytest.mark.slow
def test_a_short_run_on_real_tissue_beats_bicubic_at_two_laboratories(sample_data):
    flags = {"data.root": sample_data / "prostate-tma", "trainer.max_steps": 600}
    run = histosynth.fit("sr/fast-small", flags)
    own, other = histosynth.test(run).scores, histosynth.test(run, {"data.root": sample_data / "SICAPv2/images"}).scores
    assert (own["bicubic_psnr"], other["bicubic_psnr"]) == pytest.approx((26.74, 23.01), abs=0.005)
    assert own["psnr_gain"] > 2.2
    assert other["psnr_gain"] > 0.9
