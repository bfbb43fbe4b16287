"""Activation maximisation."""

from collections.abc import Iterator

from pydantic import Field

from featureuse._base.errors import InputError
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Picture, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block


class MaximiseOptions(OfClass):
    channel: int | None = Field(None, ge=0, title="Or a channel's number")
    layer: str | None = Field(None, title="The channel's layer", description="By default, the last feature map.")


class MaximiseResult(Result[MaximiseOptions]):
    image: Picture
    layer: str | None
    start: float
    """The raw output, or the channel's mean, for a grey image."""
    end: float


def run(task: Task, options: MaximiseOptions) -> MaximiseResult:
    from featureuse.explain import synthesis
    from featureuse.models import layers
    from featureuse.models.network import as_pixels

    layer, index = None, task.output(options.target)
    if options.channel is not None:
        layer, index = layers.feature_map(task.network, options.layer), options.channel
        if index >= (channels := layers.feature_maps(task.network)[layer][0]):
            raise InputError(f"The layer {layer} has {channels} channels. Choose a number from 0 to {channels - 1}.")
    image, start, end = synthesis.maximise(task.network, index, layer, task.seed, task.progress)
    if not end > start:
        raise InputError("No change of the image moved this class or channel. It may be inactive: choose another.")
    return MaximiseResult(image=as_pixels(image)[0], layer=layer, start=start, end=end)


@draw.register
def _blocks(result: MaximiseResult, names: Names) -> Iterator[Block]:
    driven = f"the raw output for “{names.label(result.options.target)}”"
    if result.layer:
        driven = f"channel {result.options.channel} of {result.layer}"
    yield blocks.finding(f"Starting from grey, this image raises {driven} from {result.start:.2f} to {result.end:.2f}.")
    yield blocks.pictures([result.image], across=3, private=False)


KIND = Kind(
    name="maximise",
    title="Activation maximisation",
    description="An image drawn to drive a class or a channel.",
    options=MaximiseOptions,
    result=lambda _: MaximiseResult,
    run=run,
)
