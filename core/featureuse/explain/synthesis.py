"""Activation maximisation: an image that drives one class or channel."""

import torch

from featureuse._base.progress import Progress
from featureuse.models import layers
from featureuse.models.network import Network

STEPS, RATE, JITTER = 100, 0.05, 0.05


def maximise(
    network: Network, index: int, layer: str | None, seed: int, progress: Progress
) -> tuple[torch.Tensor, float, float]:
    """The (1, 3, H, W) image, and the output or the layer's channel at the start and at the end."""
    height, width = network.preprocessing.input_size
    generator = torch.Generator().manual_seed(seed)
    # Equal energy at every scale, and random shifts, keep it from settling on pixel noise.
    frequencies = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width)).clamp(min=1 / width)
    spectrum = (0.01 * torch.randn(1, 3, *frequencies.shape, 2, generator=generator)).requires_grad_()

    def image() -> torch.Tensor:
        return (
            torch.fft.irfft2(torch.view_as_complex(spectrum) / frequencies, (height, width), norm="ortho") / 4
        ).sigmoid()

    def drive(pixels: torch.Tensor) -> torch.Tensor:
        if layer is None:
            return network(pixels)[0, index]
        seen: list[torch.Tensor] = []
        with layers.hooked(network.body.get_submodule(layer), lambda _, output: seen.append(output[0, index].mean())):
            network(pixels)
        return seen[0]

    start, optimizer = drive(image()).item(), torch.optim.Adam([spectrum], RATE)
    for step in range(STEPS):
        progress("Drawing the image", step, STEPS)
        shift = (torch.randn(2, generator=generator) * JITTER * width).int().tolist()
        optimizer.zero_grad()
        (-drive(image().roll(shift, (2, 3)))).backward()
        optimizer.step()
    return image().detach(), start, drive(image()).item()
