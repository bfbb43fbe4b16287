"""Debiasing where patches are tied to nevi, and what the HSIC penalty adds to a training step.

python benchmarks/debiasing.py DATA

DATA holds `ham10000` and `models`. Of 4,000 images, the shortcut checkpoint's head is retrained on those of its
training split, with patches pasted at each tie. It is tested on the others, of which 40% of every class get a patch.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch

import featureuse
import patched
from featureuse.data.kinds import Column
from featureuse.evaluation.performance import accuracies
from featureuse.training import ConditionalHSIC, debias, trainer

TIES, SEEDS = (0.5, 0.7, 0.9, 0.97), 3


def trial(table, embeddings, linear, tie, seed):
    rng, training, codes = np.random.default_rng(seed), (table["split"] == "train").to_numpy(), table["code"].to_numpy()
    has_patch = rng.random(len(table)) < np.where(training, np.where(table["dx"] == "nv", tie, 1 - tie), 0.4)
    inputs, share = embeddings[has_patch.astype(int), np.arange(len(table))], table["share"].to_numpy() * has_patch
    bias, own = debias.bias_of(Column("share", "numeric", share[training])), inputs[np.flatnonzero(training)]
    examples = trainer.TrainingSet(lambda rows: own[rows], codes[training], bias.values, bias.levels)
    heads = {"Original": linear}
    for name, schedule in debias.candidates(debias.SCHEDULES["head"], [1, 4, 16, 64]).items():
        heads[name] = trainer.Head(linear, own)
        trainer.train(heads[name], examples, schedule, seed, penalty=bias.penalty("hsic"))
    for name, head in heads.items():
        scores, (clean, pasted) = (
            head(one).detach().softmax(dim=-1).numpy() for one in (inputs[~training], embeddings[:, ~training])
        )
        test = table[~training].assign(share=share[~training], nv=scores[:, 5])
        cell = featureuse.audit(test, label="dx", predictions=["nv"], features=["share"], group="lesion_id").verdicts
        right = accuracies(scores.argmax(axis=1), codes[~training], has_patch[~training].astype(int))
        effects = {"Correlation": cell["correlation"][0], "Pasting": (pasted - clean)[:, 5].mean()}
        yield {"Tie": tie, "Method": name, **effects, **right}


def overhead(batch=32, rounds=5):
    network, penalty = timm.create_model("resnet18", num_classes=7), ConditionalHSIC()
    optimizer, labels, steps, penalties = torch.optim.Adam(network.parameters()), torch.arange(batch) % 7, [], []
    for _ in range(rounds):
        pixels, start = torch.rand(batch, 3, 160, 160), time.process_time()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits := network(pixels), labels).backward()
        optimizer.step()
        steps.append(time.process_time() - start)
        start = time.process_time()
        penalty(logits.detach().requires_grad_(), torch.rand(batch), labels).backward()
        penalties.append(time.process_time() - start)
    return np.median(penalties) / np.median(steps)


if __name__ == "__main__":
    print(f"The penalty adds {overhead():.2%} to a ResNet-18 step.")
    data = Path(sys.argv[1])
    rows = patched.rows(data).sample(4000, random_state=0, ignore_index=True)
    network = patched.checkpoint(data, "shortcut")
    both = patched.with_and_without_patches(data, network, rows)
    results = pd.DataFrame(
        one for tie in TIES for seed in range(SEEDS) for one in trial(rows, both, network.body.fc, tie, seed)
    )
    print(results.groupby(["Tie", "Method"], sort=False).mean().round(2).to_string())
