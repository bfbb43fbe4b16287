"""Plain measurements of colour, noise and sharpness. A network is trained to ignore faint changes of these."""

import torch
from torch.nn import functional

SHARES = (0.02, 0.25, 0.5, 0.75, 0.98)
SCALES = 4  # of detail, each twice as coarse as the one before


def measurements(pixels: torch.Tensor) -> torch.Tensor:
    """Of (N, 3, H, W) in [0, 1]. Most are logarithms, so that a change by a factor is a shift."""
    small = functional.avg_pool2d(pixels, 5).flatten(2)
    logs = (small + 0.02).log()
    saturation = small.amax(dim=1, keepdim=True) - small.amin(dim=1, keepdim=True)
    colours = torch.cat([small, small.diff(dim=1), logs.diff(dim=1), logs.mean(dim=1, keepdim=True), saturation], dim=1)
    places = [int(share * colours.shape[2]) for share in SHARES]
    found = [colours.sort().values[..., places].flatten(1), (colours.std(dim=2) + 1e-3).log()]
    layers = torch.cat([pixels.mean(dim=1, keepdim=True), pixels.diff(dim=1)], dim=1).contiguous()
    for _ in range(SCALES):
        for axis in (2, 3):
            detail = layers.diff(n=2, dim=axis).abs()
            # Edges weigh most in the mean, and the grain of flat parts in the mean of the roots.
            found += [(part.mean(dim=(2, 3)) + 1e-4).log() for part in (detail, detail.sqrt())]
        layers = functional.avg_pool2d(layers, 2)
    return torch.cat(found, dim=1)
