"""Each attack against Foolbox's, on the same network and images, in turns.

    python benchmarks/attacks.py DATA [ATTACK ...]

Our PGD stops once an image is well past the boundary, and Foolbox's takes all its steps. `pgd_fixed` is ours without
that stop. Times are processor time on one thread.
"""

import sys
import time
from pathlib import Path
from unittest.mock import patch

import foolbox
import numpy as np
import torch
from foolbox import attacks

import patched
from featureuse.adversarial import attacks as our_attacks
from featureuse.adversarial.campaign import attack
from featureuse.adversarial.goal import Goal, lengths
from featureuse.data.images import read_image
from featureuse.models.network import as_batch

FOOLED, COMPARED = 45, 12  # images
PEERS = {
    "fgsm": (attacks.LinfFastGradientAttack(), 4 / 255, 5),
    "pgd": (attacks.LinfPGD(rel_stepsize=0.25, steps=20, random_start=False), 4 / 255, 1),
    "pgd_fixed": (attacks.LinfPGD(rel_stepsize=0.25, steps=20, random_start=False), 4 / 255, 1),
    "deepfool": (attacks.L2DeepFoolAttack(), None, 1),
    # With its usual step of 0.01, it stops early at several times the length.
    "carlini_wagner": (attacks.L2CarliniWagnerAttack(3, 100, stepsize=0.001, initial_const=0.1), None, 1),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    data = Path(sys.argv[1])
    network = patched.checkpoint(data, "fair").eval()
    paths = sorted((data / "ham10000-patched" / "images").iterdir())[:FOOLED]
    pixels = as_batch(np.stack([network.preprocessing.pixels(read_image(path)) for path in paths]))
    goal = Goal(network, network(pixels).argmax(dim=1), targeted=False)
    fooled = sum(attack(goal[rows], pixels[rows], "pgd", 4).success.sum() for rows in torch.arange(FOOLED).split(15))
    print(f"PGD at 4/255 fools {fooled} of {FOOLED}")
    goal, pixels = goal[torch.arange(COMPARED)], pixels[:COMPARED]
    model = foolbox.PyTorchModel(network, (0, 1), "cpu")
    for name in sys.argv[2:] or PEERS:
        peer, limit, rounds = PEERS[name]
        seconds = np.zeros((rounds, 2))
        for turn in range(rounds):
            start = time.process_time()
            with patch.object(our_attacks, "SURE", np.inf if name == "pgd_fixed" else our_attacks.SURE):
                ours = attack(goal, pixels, name.removesuffix("_fixed"))
            middle = time.process_time()
            _, theirs, success = peer(model, pixels, goal.classes, epsilons=limit)
            seconds[turn] = middle - start, time.process_time() - middle
        size = (lengths(ours.images - pixels) / lengths(theirs - pixels))[success & ours.success].median()
        print(
            f"{name}: {np.median(seconds[:, 1] / seconds[:, 0]):.2f} x as fast, {size:.2f} x the length; fools "
            f"{ours.success.sum()} and Foolbox {success.sum()} of {COMPARED}"
        )
