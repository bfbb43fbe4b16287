"""Penalties on the dependence between a model's output and a bias, given the label."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from featureuse._base.errors import InputError

Tensor = torch.Tensor
TINY = 1e-6


class _Labels:
    """Means within labels, in time linear in the matrix."""

    def __init__(self, label: Tensor, dtype: torch.dtype) -> None:
        self.codes = label.unique(dim=0 if label.ndim > 1 else None, return_inverse=True)[1]
        self.members = functional.one_hot(self.codes).to(dtype)

    def mean(self, values: Tensor) -> Tensor:
        return (self.members.T @ values / self.members.sum(dim=0)[:, None])[self.codes]

    def centred(self, values: Tensor) -> Tensor:
        return values - self.mean(values)

    def standardised(self, values: Tensor) -> Tensor:
        """To a total variance of 1 in each label. What is constant there becomes 0, whatever its unit."""
        centred = self.centred(values)
        variance = self.mean(centred.square().sum(dim=1, keepdim=True))
        varies = variance > 1e-10 * self.mean(values.square().sum(dim=1, keepdim=True)) + 1e-24
        return centred * varies / variance.where(varies, 1).sqrt()


def _kernel(values: Tensor, others: Tensor | None = None, width: float = 1.0) -> Tensor:
    others = values if others is None else others
    squares = values.square().sum(dim=1)[:, None] + others.square().sum(dim=1) - 2 * values @ others.T
    return (-squares / (2 * width**2)).exp()


class _Penalty(torch.nn.Module):
    def __init__(self, categorical: Sequence[int] = ()) -> None:
        super().__init__()
        self.categorical = tuple(categorical)

    def forward(self, output: Tensor, bias: Tensor, label: Tensor) -> Tensor:
        """Returns a scalar: the mean over the bias's columns.

        Args:
            output: (N,) or (N, C) logits or scores.
            bias: (N,) or (N, B). NaN is missing. A tensor of integers holds categories, and negative ones are missing.
            label: (N,) classes, or (N, L) indicators.
        """
        bias, label = (torch.as_tensor(one, device=output.device) for one in (bias, label))
        if not len(output) == len(bias) == len(label):
            raise InputError(
                f"output, bias and label have {len(output)}, {len(bias)} and {len(label)} rows. Give one batch."
            )
        dtype = torch.promote_types(output.dtype, torch.float32)
        output, penalties = output.reshape(len(output), -1).to(dtype), []
        with torch.autocast(output.device.type, enabled=False):
            for index, column in enumerate(bias.reshape(len(bias), -1).T):
                known = column.isfinite() if column.is_floating_point() else column >= 0
                if known.sum() < 3:
                    penalties.append(0 * output.sum())
                    continue
                values, labels = column[known], _Labels(label[known], dtype)
                if index in self.categorical or not column.is_floating_point():
                    values = functional.one_hot(values.unique(return_inverse=True)[1])
                else:
                    values = (values - values[0])[:, None]
                penalties.append(
                    self.dependence(labels.standardised(output[known]), labels.standardised(values.to(dtype)), labels)
                )
        return torch.stack(penalties).mean()

    def dependence(self, output: Tensor, bias: Tensor, labels: _Labels) -> Tensor:
        raise NotImplementedError


class ConditionalHSIC(_Penalty):
    """The cosine of two Gaussian kernels, each centred within labels. From 0 to 1.

    Called as `loss(output, bias, label)`; see `forward`.

    Args:
        categorical: The columns of a floating-point bias that hold categories.

    Example:
        >>> loss = featureuse.training.ConditionalHSIC()
        >>> penalty = loss(torch.randn(90, 2), torch.randn(90), torch.arange(90) % 2)
    """

    def dependence(self, output: Tensor, bias: Tensor, labels: _Labels) -> Tensor:
        first, second = (labels.centred(labels.centred(_kernel(one)).T) for one in (output, bias))
        return (first * second).sum() / (first.square().sum() * second.square().sum() + TINY).sqrt()


class ConditionalMI(_Penalty):
    """Conditional mutual information in nats, from kernel density estimates within each label.

    Called as `loss(output, bias, label)`; see `forward`.

    Args:
        categorical: The columns of a floating-point bias that hold categories.

    Example:
        >>> loss = featureuse.training.ConditionalMI()
        >>> penalty = loss(torch.randn(90, 2), torch.randn(90), torch.arange(90) % 2)
    """

    def dependence(self, output: Tensor, bias: Tensor, labels: _Labels) -> Tensor:
        same = labels.members @ labels.members.T
        first, second = (_kernel(one, width=0.5) * same for one in (output, bias))
        return ((first * second).sum(dim=1) * same.sum(dim=1) / (first.sum(dim=1) * second.sum(dim=1))).log().mean()


class MaximumPartialCorrelation(_Penalty):
    """The largest squared correlation, within labels, of a smooth function of the output with one of the bias.

    The best functions are solved for in each batch, so there is no second network to train.

    Called as `loss(output, bias, label)`; see `forward`.

    Args:
        categorical: The columns of a floating-point bias that hold categories.

    Example:
        >>> loss = featureuse.training.MaximumPartialCorrelation()
        >>> penalty = loss(torch.randn(90, 2), torch.randn(90), torch.arange(90) % 2)
    """

    def dependence(self, output: Tensor, bias: Tensor, labels: _Labels) -> Tensor:
        return largest_correlation(labels.centred(curves(output)), labels.centred(curves(bias)))


def curves(values: Tensor) -> Tensor:
    return torch.cat([values, (1.5 * values).sin(), (1.5 * values).cos()], dim=1)


def largest_correlation(first: Tensor, second: Tensor) -> Tensor:
    """Squared, between any combinations of their centred columns. The weights are held fixed for the gradient."""
    with torch.no_grad():
        whiten = []
        for one in (first, second):
            values, vectors = torch.linalg.eigh((one.T @ one / len(one)).cpu().double())
            whiten.append((vectors / (values.clamp(min=0) + 0.01).sqrt()).to(one))
        left, _, right = torch.linalg.svd(((first @ whiten[0]).T @ second @ whiten[1]).cpu())
    one, other = first @ whiten[0] @ left[:, 0].to(first), second @ whiten[1] @ right[0].to(first)
    return (one @ other).square() / (one.square().sum() * other.square().sum() + TINY)
