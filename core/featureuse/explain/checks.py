"""Whether saliency maps can be believed, and where their weight lies."""

import copy

import numpy as np
import torch
from scipy.stats import rankdata

from featureuse._base.arrays import Bools, Floats
from featureuse.models.network import Network


def randomised(network: Network, seed: int) -> Network:
    """A copy whose weights are shuffled within each layer (Adebayo et al. 2018), which keeps their scale."""
    other = Network(copy.deepcopy(network.body), network.spec)
    generator = torch.Generator().manual_seed(seed)
    for weight in (one for one in other.parameters() if one.ndim > 1):
        weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view(weight.shape))
    return other.to(network.device)


def similarity(first: Floats, second: Floats) -> float:
    """The rank correlation of two maps' magnitudes. A flat map resembles nothing."""
    ranks = [rankdata(np.abs(one)) for one in (first, second)]
    return float(np.corrcoef(*ranks)[0, 1]) if all(np.ptp(one) > 0 for one in ranks) else 0.0


def share_inside(values: Floats, mask: Bools) -> float:
    """Of the relevance that speaks for the class."""
    positive = values.clip(min=0)
    return float(positive[mask].sum() / positive.sum()) if positive.any() else np.nan
