"""The flags that describe a model, for every command that loads one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from featureuse.models.spec import Activation, PixelFormat, split_names

ModelFile = Annotated[str, typer.Option(metavar="FILE", help="A file, a folder or a published name.")]
ModelFlags = dict[str, Any]  # keywords of `ModelRequest`, and of the public functions


def _text(metavar: str, help: str) -> object:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


_FLAGS = {
    "arch": _text("NAME", "A timm or torchvision name, or FILE.py. By default, found from the weights."),
    "size": _text("N|HxW", "Resize to this, without cropping. [224]"),
    "crop": _text("N|HxW", "Then cut this out of the centre."),
    **dict.fromkeys(["mean", "std"], _text("R,G,B", "By default, the model's own or ImageNet's.")),
    "pixel_format": Annotated[
        PixelFormat | None,
        typer.Option(help="The order and range of the model's pixels, and of --mean and --std. [rgb]"),
    ],
    "ema": Annotated[
        bool | None, typer.Option("--ema/--no-ema", help="Of a file with plain and averaged weights. [--ema]")
    ],
    "activation": Annotated[Activation | None, typer.Option(help="By default softmax. 'none' writes the raw outputs.")],
    "classes": _text("A,B,...", "The outputs' names, in order."),
}


def with_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them in its first parameter."""

    @wraps(command)
    def parsed(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _FLAGS}
        command(flags | {"classes": split_names(flags["classes"] or "")}, **given)

    only_named = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, only_named, default=None, annotation=flag) for name, flag in _FLAGS.items()]
    parameters = [*inspect.signature(command).parameters.values(), *added][1:]
    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return parsed
