"""Building a timm or torchvision architecture that fits a set of weights exactly."""

import re
import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

import timm
import torch
import torchvision

from featureuse._base.errors import InputError, listing
from featureuse.models.weights import State

PLACEHOLDER_CLASSES = 1237  # no other dimension of a network has this size
COMMON = (
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *(f"efficientnet_b{size}" for size in range(8)),
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    *("vgg11", "vgg16", "vgg19", "vgg11_bn", "vgg16_bn", "vgg19_bn", "resnext50_32x4d", "wide_resnet50_2"),
    *("convnext_tiny", "convnext_small", "convnext_base", "inception_v3", "inception_v4", "efficientnet_v2_s"),
    *("mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large", "mobilenetv2_100", "mobilenetv3_large_100"),
    *(f"vit_{size}_patch16_224" for size in ("tiny", "small", "base")),
    *("vit_b_16", "swin_t", "swin_tiny_patch4_window7_224", "test_resnet"),
)


@dataclass(frozen=True)
class Fit:
    architecture: str  # with its library, as in timm:resnet18
    outputs: int
    state: State
    channels: int

    def module(self) -> torch.nn.Module:
        module = _build(self.architecture, self.outputs, self.channels)
        module.load_state_dict(self.state)
        return module


def names() -> list[str]:
    return sorted({*timm.list_models(), *torchvision.models.list_models(torchvision.models)})


def fit(state: State, architecture: str | None) -> Fit:
    """Without an architecture, the first common one that fits."""
    if architecture is None:
        if found := _first_common_fit(state):
            return found
        raise InputError("The weights fit none of the common architectures. Name theirs, as timm or torchvision does.")
    reasons = []
    for candidate in _in_libraries(architecture):
        result = _try(state, candidate)
        if isinstance(result, Fit):
            return result
        reasons.append(result)
    if not reasons:
        close = get_close_matches(architecture.lower(), names(), n=3)
        hint = f"Did you mean {listing(close)}?" if close else "Use a name such as resnet18."
        raise InputError(f"Neither timm nor torchvision has an architecture '{architecture}'. {hint}")
    other = _first_common_fit(state)
    cure = (
        f"They fit {other.architecture}: choose that."
        if other
        else "Choose the architecture that they were trained in."
    )
    raise InputError(f"The weights do not fit {architecture}: {reasons[0]}. {cure}")


def _first_common_fit(state: State) -> Fit | None:
    fits = (_try(state, candidate) for name in COMMON for candidate in _in_libraries(name))
    return next((result for result in fits if isinstance(result, Fit)), None)


def _in_libraries(architecture: str) -> list[str]:
    library, _, name = architecture.strip().lower().rpartition(":")
    name = name.partition(".")[0]  # timm's tag names pretrained weights, not a structure
    known = {"timm": timm.is_model(name), "torchvision": name in torchvision.models.list_models(torchvision.models)}
    return [f"{one}:{name}" for one, has in known.items() if has and library in ("", one)]


def _build(architecture: str, outputs: int, channels: int = 3) -> torch.nn.Module:
    library, _, name = architecture.partition(":")
    if library == "timm":
        return timm.create_model(name, num_classes=outputs, in_chans=channels)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return torchvision.models.get_model(name, num_classes=outputs)


def _try(state: State, architecture: str) -> Fit | str:
    """The fit, or why there is none."""
    colored = any(value.ndim == 4 and value.shape[1] == 3 for value in state.values())
    channels = 3 if colored or not architecture.startswith("timm:") else 1
    matched = _matched(state, _shapes_only(architecture, channels))
    return matched if isinstance(matched, str) else Fit(architecture, *matched, channels)


@cache  # building all the common ones takes seconds
def _shapes_only(architecture: str, channels: int) -> State:
    try:
        with torch.device("meta"):
            return _build(architecture, PLACEHOLDER_CLASSES, channels).state_dict()
    except (RuntimeError, NotImplementedError):  # a few architectures read tensor values while they are built
        return _build(architecture, PLACEHOLDER_CLASSES, channels).to("meta").state_dict()


def load_into(module: torch.nn.Module, state: State) -> torch.nn.Module:
    matched = _matched(state, module.state_dict())
    if isinstance(matched, str):
        raise InputError(
            f"The weights do not fit their architecture: {matched}. Choose the one that they were trained in."
        )
    module.load_state_dict(matched[1])
    return module


def _matched(state: State, expected: State) -> tuple[int, State] | str:
    """The number of outputs and the tensors under the expected names, if every one has its place and its shape."""
    shapes = {name: tuple(value.shape) for name, value in expected.items() if not name.endswith("num_batches_tracked")}
    # Wrappers for several GPUs and for compiling add to the names, at any depth.
    state = {re.sub(r"(?<![^.])_orig_mod\.", "", name): value for name, value in state.items()}
    first = next(iter(shapes), "")
    prefix = min((name.removesuffix(first) for name in state if f".{name}".endswith(f".{first}")), key=len, default="")
    own = {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
    head = [name for name, shape in shapes.items() if shape[:1] == (PLACEHOLDER_CLASSES,)]
    for name in head:  # fine-tuning often puts a dropout before the last layer: fc.weight becomes fc.1.weight
        layer, _, part = name.rpartition(".")
        if name not in own and f"{layer}.1.{part}" in own:
            own[name] = own.pop(f"{layer}.1.{part}")
    if lacking := [name for name in shapes if name not in own]:
        return f"the file lacks {len(lacking)} of its {len(shapes)} tensors, such as '{lacking[0]}'"
    if extra := [name for name in own if name not in expected]:
        return f"the file has {len(extra)} tensors that it has no place for, such as '{extra[0]}'"
    outputs = len(own[head[-1]]) if head else 0
    for name, shape in shapes.items():
        wanted = tuple(outputs if side == PLACEHOLDER_CLASSES else side for side in shape)
        if tuple(own[name].shape) != wanted:
            return f"'{name}' has the shape {tuple(own[name].shape)}, not {wanted}"
    counters = {name: torch.tensor(0) for name in expected if name not in own}
    return outputs, own | counters
