"""Running networks over images. Each image is decoded once, however many networks need it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image

from featureuse._base.arrays import Bools, Floats, Pixels
from featureuse._base.cluster import HERE, Machine, on_cluster
from featureuse._base.parallel import in_threads
from featureuse.data.grey_sets import in_one_range
from featureuse.data.images import Source, Unreachable, Unreadable, files_of, read_image
from featureuse.models import augmentation, devices
from featureuse.models.network import Network
from featureuse.models.spec import Preprocessing, activate, aggregated

CPU_PIXELS = 200_000  # larger batches fall out of the processor's cache and run slower
GPU_PIXELS = 3_200_000
_gpu = threading.Lock()  # threads decode side by side, and take turns on the device


@dataclass(frozen=True)
class PredictedBatch:
    rows: range
    outputs: list[Floats]  # per network, (rows, outputs); NaN where the image is unreadable or not wanted
    problems: list[str]  # per row
    alongside: dict[int, Any]  # by row, where the image is readable


@dataclass(frozen=True)
class _Work:
    rows: range
    images: Sequence[Source]
    wanted: Bools  # (networks, rows)
    alongside: list[Callable[[Image.Image], object]]


def predict(
    networks: Sequence[Network],
    images: Sequence[Source],
    wanted: Bools | None = None,
    machine: Machine = HERE,
    seed: int = 0,
    alongside: Iterable[Callable[[Image.Image], object]] = (),
) -> Iterator[PredictedBatch]:
    """`wanted`, as (networks, images), limits which network sees which image. `spec.scores` finishes the outputs.

    `alongside` has other work for each decoded image.
    """
    images, others = in_one_range(images), iter(alongside)
    chosen = np.ones((len(networks), len(images)), bool) if wanted is None else wanted
    on_cpu = machine.device in ("auto", "cpu") if machine.scheduler else devices.pick(machine.device).type == "cpu"
    pixels = max(int(np.prod(one.preprocessing.input_size)) * one.spec.copies for one in networks)
    step = max(1, (CPU_PIXELS if on_cpu else GPU_PIXELS) // pixels)
    batches = (slice(start, start + step) for start in range(0, len(images), step))
    work = (
        _Work(range(len(images))[rows], images[rows], chosen[:, rows], list(islice(others, step))) for rows in batches
    )
    run = _Runner(networks, machine.device, seed)
    if machine.scheduler:
        yield from on_cluster(machine.scheduler, run, work, lambda one: files_of(one.images))
        return
    with devices.one_core_per_thread() as cores:
        yield from in_threads(run, work, cores)


@dataclass
class _Runner:
    networks: Sequence[Network]
    device_name: str
    seed: int

    @cached_property
    def device(self) -> torch.device:
        return devices.pick(self.device_name)

    @cached_property
    def forwards(self) -> list[devices.Halving]:
        """A function on arrays stays on the CPU. Its scores have 64 bits, which Apple's GPU lacks."""
        budget = CPU_PIXELS if self.device.type == "cpu" else GPU_PIXELS
        return [
            devices.Halving(
                partial(self._forward, one.to(self.device if one.differentiable else "cpu")),
                max(1, budget // int(np.prod(one.preprocessing.input_size))),
            )
            for one in self.networks
        ]

    def _forward(self, network: Network, pixels: torch.Tensor) -> torch.Tensor:
        with torch.inference_mode():
            return network(pixels.to(network.device).permute(0, 3, 1, 2) / 255).cpu()

    def _inputs(self, image: Image.Image, preprocessing: Preprocessing, count: int) -> Pixels:
        return (
            preprocessing.pixels(image)[None]
            if count == 1
            else augmentation.copies(image, preprocessing, count, self.seed)
        )

    def __call__(self, work: _Work) -> PredictedBatch:
        torch.set_num_threads(1)
        recipes = [(one.preprocessing, one.spec.copies) for one in self.networks]
        decoded, alongside, problems = {}, {}, [""] * len(work.rows)
        for index, source in enumerate(work.images):
            try:
                image = read_image(source)
                needed = {recipe for recipe, wants in zip(recipes, work.wanted[:, index], strict=True) if wants}
                decoded[index] = {recipe: self._inputs(image, *recipe) for recipe in needed}
                if work.alongside:
                    alongside[work.rows[index]] = work.alongside[index](image)
            except Unreachable:
                raise
            except Unreadable as error:
                problems[index] = str(error)
        outputs = [np.full((len(work.rows), network.outputs), np.nan) for network in self.networks]
        turn: AbstractContextManager[object] = nullcontext() if self.device.type == "cpu" else _gpu
        for position, (network, recipe) in enumerate(zip(self.networks, recipes, strict=True)):
            if ready := [index for index in decoded if work.wanted[position, index]]:
                pixels = torch.from_numpy(np.concatenate([decoded[index][recipe] for index in ready]))
                with turn:
                    values = self.forwards[position](pixels).numpy()
                if (spec := network.spec).copies > 1:
                    scores = activate(values, spec.activation).reshape(len(ready), spec.copies, -1)
                    values = aggregated(scores.swapaxes(0, 1), spec.aggregate)
                outputs[position][ready] = values
        return PredictedBatch(work.rows, outputs, problems, alongside)
