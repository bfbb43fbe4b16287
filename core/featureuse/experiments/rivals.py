"""What the conditional penalties are compared with. Each is called as `penalty(output, bias, label)`."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor, nn

from featureuse.training.losses import TINY
from featureuse.training.trainer import Penalty

HIDDEN, RATE, BINS = 1024, 3e-3, 8


def unconditional(penalty: Penalty) -> Penalty:
    return lambda output, bias, label: penalty(output, bias, torch.zeros_like(label))


def delayed(penalty: Penalty, steps: int) -> Penalty:
    """Zero for the first `steps` calls."""
    calls = count()
    return lambda output, bias, label: penalty(output, bias, label) * float(next(calls) >= steps)


class _Adversary:
    """A second network, which takes one step towards guessing the bias before each step of the classifier."""

    def __init__(self, inputs: int, outputs: int, error: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        self.network, self.error = (
            nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs)),
            error,
        )
        self.optimizer = torch.optim.Adam(self.network.parameters(), RATE)

    def guess(self, inputs: Tensor, bias: Tensor, label: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        self.error(self.network(inputs.detach()), bias, label).backward()
        self.optimizer.step()
        return self.network(inputs)


def _squared_correlation(guess: Tensor, bias: Tensor, label: Tensor) -> Tensor:
    members = nn.functional.one_hot(label).float()
    first, second = (one - (members.T @ one / members.sum(dim=0).clamp(min=1))[label] for one in (guess[:, 0], bias))
    return (first @ second).square() / (first.square().sum() * second.square().sum() + TINY)


def _squared_error(guess: Tensor, bias: Tensor, _: Tensor) -> Tensor:
    return nn.functional.mse_loss(guess[:, 0], bias)


def partial_correlation() -> Penalty:
    """Of the bias with a function of the output. Without labels, this is Adeli et al. (2021)."""
    adversary = _Adversary(2, 1, lambda *all_three: -_squared_correlation(*all_three))
    return lambda output, bias, label: _squared_correlation(
        adversary.guess(output.softmax(dim=1), bias, label), bias, label
    )


def zhang(with_label: bool) -> Penalty:
    """Zhang et al. (2018): the bias must not be predictable from the output, or from output and label."""
    adversary = _Adversary(2 + with_label, 1, _squared_error)

    def penalty(output: Tensor, bias: Tensor, label: Tensor) -> Tensor:
        inputs = torch.cat([output.softmax(dim=1), *[label[:, None].float()] * with_label], dim=1)
        error = _squared_error(adversary.guess(inputs, bias, label), bias, label)
        # Their projection, taken at the logits: the part of the task's gradient that helps the adversary is removed.
        helps = nn.functional.normalize(torch.autograd.grad(error, output, retain_graph=True)[0].flatten(), dim=0)
        task = (output.detach().softmax(dim=1) - nn.functional.one_hot(label, 2)).flatten() / len(label)
        return -error - (task @ helps) * (helps @ output.flatten())

    return penalty


def kim() -> Penalty:
    """Kim et al. (2019): the guess of the bias's bin is made wrong, and as uncertain as can be."""

    def error(guess: Tensor, bias: Tensor, _: Tensor) -> Tensor:
        return nn.functional.cross_entropy(guess, torch.bucketize(bias, torch.linspace(-1.5, 1.5, BINS - 1)))

    adversary = _Adversary(2, BINS, error)

    def penalty(output: Tensor, bias: Tensor, label: Tensor) -> Tensor:
        guess = adversary.guess(output.softmax(dim=1), bias, label)
        return (guess.softmax(dim=1) * guess.log_softmax(dim=1)).sum(dim=1).mean() - 0.1 * error(guess, bias, label)

    return penalty
