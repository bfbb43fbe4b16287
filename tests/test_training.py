"""Penalties, the trainer, and debiasing the example's shortcut."""

import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import featureuse
from featureuse import InputError
from featureuse._base.errors import Cancelled
from featureuse.experiments import debiasing
from featureuse.runner.records import records
from featureuse.study.snapshot import snapshot
from featureuse.training import ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation, Monitor, splits, trainer

penalties = pytest.mark.parametrize("penalty", [ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation])


@pytest.fixture
def batch():
    torch.manual_seed(0)
    label, (bias, noise) = torch.arange(300) % 3, torch.randn(2, 300)
    return label, bias, noise


@penalties
def test_a_penalty_sees_use_and_not_confounding(penalty, batch):
    (label, bias, noise), loss = batch, penalty()
    idle = loss(noise, bias, label)
    assert loss(noise + 5 * label, 1e3 * (bias + 5 * label), label) == pytest.approx(idle.item(), abs=1e-3)
    for used in (bias, bias**2):
        assert loss(torch.stack([used + 0.3 * noise, -used], dim=1), bias, label) > 3 * idle
    sites = torch.randint(4, (300,))
    assert loss((sites == 2) + 0.2 * noise, sites, label) > 3 * loss(noise, sites, label)
    assert penalty([0])(noise, (7 * sites % 5).float(), label) == pytest.approx(
        loss(noise, sites, label).item(), abs=1e-4
    )


@penalties
def test_missing_values_drop_out_of_their_column_alone(penalty, batch):
    (label, bias, noise), loss = batch, penalty()
    gappy = noise.where(torch.arange(300) >= 100, torch.nan)
    expected = (loss(bias, bias, label) + loss(bias[100:], noise[100:], label[100:])) / 2
    assert loss(bias, torch.stack([bias, gappy], dim=1), label) == pytest.approx(expected.item())


@penalties
@pytest.mark.parametrize("bias", [[0.1] * 5, [np.nan] * 5, [1.0, 2, 3, 4, 5], [2] * 5])
@pytest.mark.parametrize("label", [[0, 0, 0, 0, 7], [0, 1, 2, 3, 4]])
def test_degenerate_batches_stay_finite(penalty, bias, label):
    for output in (torch.zeros(5, 2), torch.arange(10.0).view(5, 2)):
        value = penalty()(output.requires_grad_(), torch.tensor(bias), torch.tensor(label))
        assert value.isfinite() and torch.autograd.grad(value, output)[0].isfinite().all()


@pytest.mark.slow
def test_conditional_hsic_undoes_the_colour_shortcut(seed):
    (plain, reliance), (penalised, left) = (
        debiasing.trial("95%", "I", one, seed) for one in ("Baseline", "Conditional HSIC")
    )
    assert plain <= 0.65 and penalised >= 0.85
    assert left < reliance / 2


@pytest.mark.parametrize("method", ["Adeli", "Zhang I", "Zhang II", "Kim"])
def test_each_rival_learns_to_see_a_bias(method, batch):
    label, bias, noise = batch
    values = []
    for output in (bias, noise):
        penalty, logits = debiasing.METHODS[method][0](), torch.stack([output, -output], dim=1).requires_grad_()
        values.append([penalty(logits, bias, label % 2).item() for _ in range(40)][-1])
    assert values[0] > values[1] + 0.2


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=1))
def test_no_group_is_in_two_parts(rows):
    groups, values = np.transpose(rows)
    for parts in (splits.by_group(groups, values, (0.5, 0.2, 0.3), 0), splits.without_leaks(values, groups)):
        assert pd.Series(parts[parts >= 0]).groupby(groups[parts >= 0]).nunique().max() == 1


def test_interrupted_training_ends_where_an_unbroken_one_does(batch, tmp_path):
    label, bias, noise = batch
    examples = trainer.TrainingSet(lambda rows: torch.stack([bias + label, noise], dim=1)[rows], label.numpy())

    def trained(**options):
        torch.manual_seed(0)
        trainer.train(module := torch.nn.Linear(2, 3), examples, trainer.Schedule(4, 0.1), 0, **options)
        return module.weight

    def stop(done, total):
        if done == 7:
            raise Cancelled

    with pytest.raises(Cancelled):
        trained(checkpoint=tmp_path / "state", on_step=stop)
    steps = []
    assert trained(checkpoint=tmp_path / "state", on_step=lambda done, _: steps.append(done)).equal(trained())
    assert steps[0] == 6


@pytest.mark.slow
def test_the_command_debiases_and_its_weights_load_without_us(study, cli, tmp_path):
    code, out, error = cli(
        "debias",
        study.folder,
        "--model",
        "shortcut",
        "--feature",
        "patch_share",
        "--weight",
        16,
        "--out",
        tmp_path / "new.safetensors",
    )
    assert code == 0, error
    state = snapshot(study)
    sweep, comparison = (record.result.tables for record in records(state))
    before, after = comparison["verdicts-before-and-after"].query("feature == 'patch_share'")["strength"]
    assert after < before / 2 and "lesions that the fix never saw" in out
    accuracy = comparison["accuracy"].set_index("Model")
    assert (accuracy.loc["After"] > accuracy.loc["Before"]).all()
    parts = sweep["split"].assign(lesion=state.dataset.frame["lesion_id"])
    assert parts.groupby("lesion")["part"].nunique().max() == 1
    ours = state.models[state.settings.models[-1].name].values.dropna()
    assert set(parts["part"][ours.index]) == {"test"}
    plain = timm.create_model("test_resnet", num_classes=2)
    plain.load_state_dict(load_file(tmp_path / "new.safetensors"))
    scores = featureuse.predict(plain, study.folder / "files" / "images", size=48).drop(columns="id")
    np.testing.assert_allclose(scores.loc[ours.index], ours, atol=1e-4)


@pytest.mark.slow
def test_the_whole_network_on_a_columns_split(opened):
    options = {
        "part": "network",
        "column": "sex",
        "training": ["male"],
        "test": ["female"],
        "weights": [4],
        "epochs": 6,
        "rate": 6e-3,
    }
    found = opened.analyse("debias", model="shortcut", target="nevus", feature="patch_share", **options)
    assert found.candidates["Reliance"].iloc[-1] < found.candidates["Reliance"][0]
    assert set(opened.samples["sex"][found.split["part"] == "test"]) == {"female"}


@pytest.mark.small_example
def test_a_feature_that_the_label_determines_is_refused(opened):
    opened.add_feature("tied", scorer="formula", formula="diagnosis == 'nevus'")
    with pytest.raises(InputError, match="all but determines"):
        opened.analyse("debias", model="shortcut", target="nevus", feature="tied")


def test_a_baseline_from_a_pretrained_network(opened, backbone):
    rows = len(opened.samples)
    for name in ("fair", "shortcut"):
        opened.remove(name)
    opened.add_model(opened.analyse("baseline", size=64).models[0])
    opened.run()
    assert opened.performance["AUC"].min() > 0.8
    assert len(opened.samples) < 0.4 * rows


@pytest.mark.small_example
def test_a_folder_of_checkpoints(study, opened):
    (folder := study.folder / "run").mkdir()
    shutil.copy(study.folder / "files" / "fair.safetensors", folder / "epoch=2-step=90.safetensors")
    shutil.copy(study.folder / "files" / "shortcut.safetensors", folder / "epoch=10-step=450.safetensors")
    save_file({"other": torch.ones(1)}, folder / "epoch=11.safetensors")
    verdicts = opened.analyse("checkpoints", model="fair", target="nevus", folder=folder).verdicts_by_epoch
    assert verdicts.query("feature == 'patch_share'").set_index("Epoch")["verdict"].to_dict() == {
        2: "no evidence",
        10: "used",
    }


def test_the_monitor_follows_a_growing_reliance(table):
    monitor, noise = (
        Monitor(table, label="dx", features=["used", "confounded"]),
        torch.randn(600, generator=torch.Generator().manual_seed(1)),
    )
    for epoch in range(3):
        monitor.update(epoch, (noise + epoch * torch.tensor(table["used"].to_numpy())).requires_grad_())
    assert monitor.history.query("feature == 'used'")["verdict"].tolist() == ["no evidence", "used", "used"]
    assert list(monitor.plot().data[0].y) == sorted(monitor.plot().data[0].y)
