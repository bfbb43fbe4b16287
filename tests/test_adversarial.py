"""Attacks, τ⁰ and ℜ against known answers."""

import io
import itertools
import time

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn

import featureuse
from constructed import fragile_model
from featureuse import InputError
from featureuse.adversarial import resemblance_score, score
from featureuse.adversarial.campaign import attack
from featureuse.adversarial.goal import Goal, lengths
from featureuse.adversarial.methods import ATTACKS
from featureuse.adversarial.tau import TauZero, tau_zero
from featureuse.runner.records import Record
from featureuse.storage.settings import Analysis
from featureuse.study.snapshot import snapshot

PIXELS = 0.3 + 0.4 * torch.rand(6, 3, 4, 4, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def linear():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 4)).requires_grad_(False)
    model[1].weight *= 10
    model[1].bias.copy_(-0.5 * model[1].weight.sum(dim=1))
    return model


def distances(model):
    """From each image to its nearest boundary."""
    logits, weight = model(PIXELS), model[1].weight
    gaps = logits.amax(dim=1, keepdim=True) - logits
    return (gaps / (weight[logits.argmax(dim=1), None] - weight).norm(dim=2)).nan_to_num(torch.inf).amin(dim=1)


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("method", ATTACKS)
def test_every_attack_keeps_its_promises(linear, method, targeted):
    decided = linear(PIXELS).argmax(dim=1)
    goal = Goal(linear, (decided + targeted) % 4, targeted)
    assert attack(goal, PIXELS, method, 0).images.equal(PIXELS)
    small = 255 * (attack(goal, PIXELS, method, 2).images - PIXELS)
    assert (small.abs() if ATTACKS[method].size else lengths(small)).max() <= 2.001
    done = attack(goal, PIXELS, method, {"pgd": 60, "fgsm": 60}.get(method))
    assert 0 <= done.images.min() <= done.images.max() <= 1
    assert done.success.equal((linear(done.images).argmax(dim=1) == goal.classes) == targeted)
    assert done.success.any() if method == "one_pixel" else done.success.all()
    if method == "one_pixel":
        assert (done.images != PIXELS).any(dim=1).sum(dim=(1, 2)).max() == 1


def test_the_shortest_changes_reach_just_past_a_linear_boundary(linear):
    goal = Goal(linear, linear(PIXELS).argmax(dim=1), False)
    found = lengths(attack(goal, PIXELS, "deepfool", overshoot=0).images - PIXELS)
    np.testing.assert_allclose(found, distances(linear), atol=3e-5)
    for method in ("carlini_wagner", "lbfgs"):
        ratios = lengths(attack(goal, PIXELS, method).images - PIXELS) / distances(linear)
        assert 1 <= ratios.min() <= ratios.median() < 1.15


def test_carlini_wagner_shortens_what_it_starts_from():
    def bent(pixels):  # the steepest way out leads to a boundary that is not the nearest
        x, y = (pixels.flatten(1) - 0.5).T
        return torch.stack([torch.zeros_like(x), 10 * (x + 12 * y * y + 0.2 * y - 0.3)], dim=1)

    pixels, goal = torch.full((1, 2, 1, 1), 0.5), Goal(bent, torch.zeros(1, dtype=torch.long), False)
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 501)] * 2)
    nearest = (grid[bent(grid)[:, 1] > 0] - 0.5).norm(dim=1).min()
    start, found = (attack(goal, pixels, method) for method in ("deepfool", "carlini_wagner"))
    assert found.success.all()
    assert lengths(found.images - pixels) < 1.05 * nearest < 0.9 * lengths(start.images - pixels)


def test_tau_zero_takes_the_first_crossing():
    def model(pixels):  # leaves class 0 at 0.2, is back in it from 0.3 to 0.9
        x = pixels.flatten()
        return torch.stack([0 * x, ((x > 0.2) & (x < 0.3) | (x > 0.9)).float() - 0.5], dim=1)

    ends = torch.tensor([[0.0], [1.0]])
    found = tau_zero(model, lambda rows: ends[rows], np.arange(2), np.arange(2), 20, 0)
    np.testing.assert_allclose(found.distances, np.where(found.pairs[:, 0] == 0, 0.2, 0.1), atol=2e-3)


def test_the_error_of_tau_zero_allows_for_recurring_images():
    rng, estimates = np.random.default_rng(0), []
    for _ in range(300):
        pairs = np.c_[rng.integers(20, size=400), 20 + rng.integers(20, size=400)]
        values = rng.normal(size=40)[pairs].sum(axis=1)
        estimates.append(TauZero(pairs, values, values, pairs).estimate())
    means, errors = np.transpose(estimates)
    assert errors.mean() == pytest.approx(means.std(), rel=0.15)


def test_resemblance_has_the_published_values():
    perfect, constant = np.eye(2), [[5, 0], [7, 0]]
    values = [resemblance_score(perfect, other) for other in (perfect, np.ones((2, 2)), 1 - perfect)]
    assert values == pytest.approx([1.3666, -3.2485, -7.8637], abs=1e-4)
    runs = [
        featureuse.adversarial.resemblance_score(perfect, other, smoothing=2e-10) for other in (constant, 1 - perfect)
    ]
    assert (np.mean(runs), np.std(runs)) == pytest.approx((-32.113, 11.166), abs=1e-3)
    assert [score.in_words(*one, 0.5) for one in ((-4, 0.5), (-1, 0.7), (0.1, 0.9))] == [
        "adversarial",
        "partly resembling",
        "resembling the target class",
    ]


@pytest.mark.parametrize("named", [[0.5, 0.5], [0, 0, 0.12, 0, 0, 0, 0.88], [1 / 7] * 7, [0, 1, 0]])
def test_a_blind_model_is_seldom_called_better_than_chance(named):
    rng, classes = np.random.default_rng(0), len(named)

    def called_better(shares):
        matrices = rng.multinomial(15, shares, (1000, classes))
        return np.mean([score.balanced_accuracy(one) > score.lucky_accuracy(one) for one in matrices])

    assert called_better(named) < 0.06
    assert called_better(0.35 * np.array(named) + 0.65 * np.eye(classes)) > 0.9


@given(arrays(float, (2, 3, 3), elements=st.floats(0.01, 1e6)))
def test_resemblance_stays_under_its_ceiling_and_ignores_class_sizes(matrices):
    value = resemblance_score(*matrices)
    assert value <= score.ceiling(3) + 1e-9
    assert resemblance_score(*(matrices * [[1], [10], [100]])) == pytest.approx(value)


@pytest.mark.parametrize("other", [np.eye(3), [[1, 0], [0, 0]], [[1, -1], [0, 1]], [1, 2], "ab"])
def test_a_matrix_that_is_none(other):
    with pytest.raises(InputError):
        resemblance_score(np.eye(2), other)


@pytest.mark.slow
def test_attack_tau_zero_and_resemblance_in_a_study(opened):
    found = opened.analyse("attack", model="fair", method="deepfool", towards="melanoma", images=8)
    assert found.success_rate == 1 and set(found.each_image["after"]) == {"melanoma"}
    assert found.transfer["Other model"].tolist() == ["shortcut"]
    tau0 = opened.analyse("tau0", model="fair", pairs=20).value
    curves = opened.analyse("robustness").robustness
    assert curves["η"].max() == pytest.approx(found.each_image["length"].max() / tau0)

    found = opened.analyse("resemblance", model="fair", images=90, seeds=1, epochs=1)
    run, last = found.resemblance.iloc[0], found.last_run
    assert run["Attacks succeeded"] > 0.9 and run["F_O accuracy"] > 0.6
    assert found.value == pytest.approx(resemblance_score(last.original, last.adversarial))
    assert np.sum(last.adversarial, axis=1).tolist() == np.sum(last.original, axis=1).tolist()
    assert np.sum(last.original) == found.test_images


def test_the_estimate_of_the_time_counts_every_run(study, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", itertools.count().__next__)  # each step takes a second
    one, two, five = (
        Record(snapshot(study), Analysis(kind="resemblance", model="fair", options={"seeds": seeds})).seconds()
        for seeds in (1, 2, 5)
    )
    assert five - one == pytest.approx(4 * (two - one)) and two - one > 200 / 4  # 200 images, attacked four at a time


@pytest.mark.slow
def test_a_warning_that_voids_resemblance_stands_wherever_it_is_shown(opened, study):
    with study.editing() as settings:
        settings.models[0].network.classes = ["nevus", "melanoma"]
    assert "near chance" in opened.analyse("resemblance", model="fair", images=60, seeds=1, epochs=1).warnings[0]
    assert "Warning: ℜ of fair: The original model is near chance" in repr(opened.analyse("robustness"))


@pytest.mark.small_example
def test_the_command_writes_images_that_fool_the_model(example, cli, tmp_path):
    model = ["--model", fragile_model(tmp_path), "--trust", "--size", 48, "--classes", "melanoma,nevus"]
    code, out, error = cli(
        "attack", example / "files" / "images", *model, "--limit", 6, "--epsilon", 16, "--images-out", tmp_path / "adv"
    )
    assert code == 0, error
    rows = pd.read_csv(io.StringIO(out))
    scores = pd.read_csv(io.StringIO(cli("predict", tmp_path / "adv", *model)[1]), index_col="id")
    assert rows["success_as_png"].all()
    assert (scores.idxmax(axis=1).to_numpy() != rows["before"]).all()
