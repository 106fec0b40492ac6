"""The shared training step, against a plain PyTorch loop."""

import pytest
import torch
from torch.nn import functional as F

import histosynth
from histosynth.nn.average import Average
from histosynth.tasks.randomness import reseed
from tests.helpers import assert_same_training, checkpoint, metrics
from tests.plugins import ToyGAN, callback, toy


def plain_loop(batches, clip=None):
    reseed(torch.device("cpu"), 0, "weights")
    model = ToyGAN()
    generator, critics = model.generator, model.critics

    def descend(network, loss):
        gradients = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        for weight, gradient in zip(network.parameters(), gradients, strict=True):
            weight.data -= 0.05 * gradient * (min(1, clip / norm) if clip else 1)

    for step, images in enumerate(batches):
        pair = model.prepare({"image": images})
        fake, real = generator(pair["low"]), pair["high"].requires_grad_()
        descend(generator, sum(F.softplus(-critic(fake)).mean() for critic in critics))
        for critic in critics:
            descend(critic, F.softplus(critic(fake.detach())).mean() + F.softplus(-critic(real)).mean())
        if step % 4 == 0:
            (slope,) = torch.autograd.grad(critics[0](real).sum(), real, create_graph=True)
            descend(critics[0], 4 * slope.square().sum() / len(real))
    return {name: value for name, value in model.state_dict().items() if not name.startswith("average")}


@pytest.mark.parametrize(
    ("flags", "images"),
    [
        ({}, 4),
        ({"trainer__accumulate_grad_batches": 2}, 8),
        ({"trainer__gradient_clip_val": 0.1}, 4),
        ({"trainer__devices": 2, "trainer__accumulate_grad_batches": 2, "trainer__gradient_clip_val": 0.1}, 16),
    ],
)
def test_training_equals_a_plain_loop_on_the_joined_batch(flags, images):
    run = histosynth.fit(flags=toy(**flags) | callback("Spy", to="rank"))
    ranks = [torch.load(f"rank{rank}.pt") for rank in range(flags.get("trainer__devices", 1))]
    batches = [torch.cat([rank["batches"][step]["image"] for rank in ranks]) for step in range(5)]
    assert len(batches[0]) == images
    expected = plain_loop(batches, flags.get("trainer__gradient_clip_val"))
    weights = checkpoint(run)["state_dict"]
    torch.testing.assert_close({name: weights[name] for name in expected}, expected, rtol=1e-3, atol=1e-5)


def test_a_step_is_one_batch_in_flags_logs_and_file_names():
    run = histosynth.fit(flags=toy(trainer__max_steps=7, trainer__accumulate_grad_batches=2) | callback("Spy", to="r"))
    assert len(torch.load("r0.pt")["batches"]) == checkpoint(run)["global_step"] == 7
    rows = metrics(run)
    assert [row["step"] for row in rows] == [2, 4, 6, 7]
    assert [row["step"] for row in rows if "val/psnr" in row] == [6, 7]
    assert [row["step"] for row in rows if "train/r1" in row] == [2, 6]
    assert sorted(file.name for file in (run / "samples").iterdir()) == ["step_0000006.png", "step_0000007.png"]


def test_epochs_are_turned_into_steps():
    flags = toy(trainer__max_epochs=4, trainer__check_val_every_n_epoch=2)
    del flags["trainer.max_steps"]  # The config's 12 steps must not cut the epochs short.
    rows = metrics(histosynth.fit(flags=flags))
    assert [row["step"] for row in rows if "val/psnr" in row] == [8, 16]  # 18 images make 4 batches of 4.


def test_noise_and_data_differ_between_ranks_and_steps_and_repeat_between_runs():
    for name in "ab":
        histosynth.fit(flags=toy(trainer__devices=2, model__noise=0.1) | callback("Spy", to=name))
    first, second, again = (torch.load(f"{name}.pt") for name in ("a0", "a1", "b1"))
    assert not torch.equal(first["noise"][0], second["noise"][0])
    assert not torch.equal(first["noise"][0], first["noise"][1])
    assert not torch.equal(first["batches"][0]["image"], second["batches"][0]["image"])
    torch.testing.assert_close(second, again, rtol=0, atol=0)
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_reduced_precision_with_penalty_and_accumulation_tracks_fp32(precision):
    flags = {"trainer__accumulate_grad_batches": 2, "trainer__gradient_clip_val": 0.5}
    exact = checkpoint(histosynth.fit(flags=toy(**flags)))["state_dict"]
    reduced = checkpoint(histosynth.fit(flags=toy(trainer__precision=precision, **flags)))["state_dict"]
    torch.testing.assert_close(reduced, exact, rtol=0, atol=3e-3)
    assert not torch.equal(reduced["generator.0.weight"], exact["generator.0.weight"])


def test_an_fp16_overflow_skips_one_optimiser_and_lowers_only_its_scale():
    flags = {"trainer__precision": "16-mixed", "model__overflow_at": 10}
    run = histosynth.fit(flags=toy(trainer__max_steps=10, **flags))
    before = checkpoint(run)
    after = checkpoint(histosynth.resume(run, {"trainer.max_steps": 11}))
    moved = {name for name, value in after["state_dict"].items() if not torch.equal(value, before["state_dict"][name])}
    assert {"generator.0.weight", "critics.0.0.weight"} <= moved
    assert not any(name.startswith("critics.1") for name in moved)
    ratios = {name: after["scalers"][name]["scale"] / scaler["scale"] for name, scaler in before["scalers"].items()}
    assert ratios == {"generator": 1, "a": 1, "b": 0.5}
    histosynth.resume(run, {"trainer.max_steps": 13})
    assert_same_training(run, histosynth.fit(flags=toy(trainer__max_steps=13, **flags)))


@pytest.mark.parametrize("devices", [1, 2])
def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(devices):
    flags = toy(model__nan_at=4, trainer__max_steps=12, trainer__log_every_n_steps=100, trainer__devices=devices)
    with pytest.raises(histosynth.UserError, match="`generator` became infinite or NaN"):
        histosynth.fit(flags=flags, run_dir="run")
    saved = checkpoint("run")
    assert saved["global_step"] == 3
    assert all(value.isfinite().all() for value in saved["state_dict"].values())


def test_the_average_weights_steps_by_a_power():
    network = torch.nn.Linear(1, 1, bias=False)
    average = Average(network, power=2).train()
    for step in range(1, 11):
        network.weight.data.fill_(step)
        average.update(network, step)
    expected = sum(step * (step**3 - (step - 1) ** 3) for step in range(1, 11)) / 10**3
    assert average.network.weight.item() == pytest.approx(expected)
    assert not average.network.training
