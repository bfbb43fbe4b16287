"""`featureuse.saliency`: where a model looks, without a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from featureuse._base.arrays import Floats
from featureuse._base.errors import DoesNotFit
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import warn
from featureuse.data.grey_sets import in_one_range
from featureuse.data.images import read_image
from featureuse.explain.methods import ABSENT, SALIENCY, explained, flaw
from featureuse.figures import blocks
from featureuse.figures.html import as_html
from featureuse.figures.panel import panel
from featureuse.figures.pictures import HEAT_LEGEND, as_seen, with_heat
from featureuse.figures.style import TEMPLATE
from featureuse.models.formats import FORMATS
from featureuse.models.request import Channels, ModelRequest, Size, image_sources
from featureuse.models.spec import Activation, PixelFormat

LARGEST_PICTURE = 1024


@dataclass(frozen=True, eq=False)
class SaliencyMaps:
    """Saliency maps of some images."""

    ids: list[str]
    targets: list[str]
    """The class that is explained in each image."""
    outputs: Floats
    """Its raw output."""
    maps: dict[str, Floats] = field(repr=False)
    """By method, (images, height, width) on the network's input. Positive values speak for the class."""
    images: list[Image.Image] = field(repr=False)
    """The part of each image that the network gets."""

    def _rows(self, opacity: float) -> list[list[Image.Image | None]]:

        return [
            [image, *(None if flaw(maps[row]) else with_heat(image, maps[row], opacity) for maps in self.maps.values())]
            for row, image in enumerate(self.images)
        ]

    def plot(self, *, opacity: float = 0.7) -> go.Figure:
        """Draw a panel with a row per image and a column per method.

        Args:
            opacity: Of the maps over the images, from 0 to 1.

        Returns:
            A Plotly figure. `write_image` saves it as SVG or PNG.

        Example:
            >>> figure = study.saliency(["IMG_0000"], model="fair").plot(opacity=0.5)
        """
        rows = [f"{name}, for {target}" for name, target in zip(self.ids, self.targets, strict=True)]
        columns = ["Image", *(SALIENCY[method].title for method in self.maps)]
        return panel(self._rows(opacity), rows, columns).update_layout(template=TEMPLATE)

    def _repr_html_(self) -> str:
        shown: list[blocks.Block] = [blocks.note(HEAT_LEGEND)]
        for name, target, row in zip(self.ids, self.targets, self._rows(0.7), strict=True):
            titles = [f"{name}, for {target}", *(SALIENCY[method].title for method in self.maps)]
            drawn = {title: picture for title, picture in zip(titles, row, strict=True) if picture}
            shown.append(blocks.pictures(drawn.values(), drawn, max(len(titles), 4)))
        return as_html(shown)


def saliency(
    model: Any,
    images: Any,
    *,
    target: str | int | None = None,
    methods: str | Sequence[str] = "gradcam",
    classes: Sequence[str] | None = None,
    arch: str | None = None,
    size: Size = None,
    crop: Size = None,
    mean: Channels = None,
    std: Channels = None,
    pixel_format: PixelFormat | None = None,
    ema: bool | None = None,
    activation: Activation | None = None,
    device: str = "auto",
    trust: bool = False,
    n_jobs: int | None = None,
) -> SaliencyMaps:
    """Show where a model looks in some images.

    Args:
        model: A file, a folder or a published name; a torch module; or a function, as for `predict`.
        images: An image file or a list of them, a folder, or an array of images.
        target: The class to explain, by name or number, or "not NAME" for its absence. By default, what the model
            decides for each image.
        methods: Names of saliency methods; docs/explaining.md lists them.
        classes: The names of the model's outputs, in order.
        arch: A timm or torchvision name, or a Python file. By default, found from the weights.
        size: Resize to this: a number, or (height, width).
        crop: Then cut this out of the centre.
        mean: Subtracted from pixels that run from 0 to 1.
        std: What they are then divided by.
        pixel_format: "rgb", "bgr", "rgb255" or "bgr255", as for `predict`.
        ema: Whether to take the averaged weights, where a file has both kinds. By default, yes.
        activation: "softmax", "sigmoid" or "none".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        trust: Load a model file that can run code.
        n_jobs: How many cores to use. By default all.

    Returns:
        The maps, which `plot()` draws as a panel.

    Example:
        >>> found = featureuse.saliency(
        ...     "demo/files/fair.safetensors", "demo/files/images/IMG_0000.jpg", size=48, methods=["gradcam", "lrp"]
        ... )
        >>> found.maps["lrp"].shape
        (1, 48, 48)
    """
    from featureuse.explain import saliency as explaining
    from featureuse.models import devices
    from featureuse.models.network import as_batch

    chosen = [SALIENCY.pick(name) for name in ([methods] if isinstance(methods, str) else methods)]
    ids, sources = image_sources(images)
    sources = in_one_range(sources)
    request = ModelRequest(classes or (), arch, size, crop, mean, std, pixel_format, ema, activation, trust)
    network, names = request.network(model, warn)
    abilities = FORMATS[network.spec.format].abilities if network.differentiable else ("images",)
    for method in chosen:
        if obstacle := method.obstacle(abilities):
            raise DoesNotFit(f"{obstacle} Use the method occlusion.")
    numbered = {str(number): name for number, name in enumerate(names) if str(number) not in names}
    opposite = classes[0] if classes and len(classes) > len(names) else ABSENT + names[0]
    wanted = None if target is None else explained(numbered.get(str(target), str(target)), names, opposite)
    yes_or_no = len(names) == 1 and network.spec.activation != "none"

    network.to(place := devices.pick(device))
    targets, outputs, pictures = [], [], []
    maps: dict[str, list[Floats]] = {method.name: [] for method in chosen}
    with limited_cores(n_jobs):
        for source in sources:
            image = read_image(source)
            pixels = as_batch(network.preprocessing.pixels(image)[None]).to(place)
            raw = network(pixels)[0]
            index, absent = wanted or (int(raw.argmax()), yes_or_no and raw[0].item() < 0)
            targets.append((opposite if len(names) == 1 else ABSENT + names[index]) if absent else names[index])
            outputs.append(-raw[index].item() if absent else raw[index].item())
            pictures.append(as_seen(source, network.preprocessing, min(max(image.size), LARGEST_PICTURE)))
            for name, drawn in maps.items():
                drawn.append(explaining.maps(network.negated() if absent else network, pixels, index, name)[0])
    return SaliencyMaps(list(ids), targets, np.array(outputs), {name: np.stack(maps[name]) for name in maps}, pictures)
