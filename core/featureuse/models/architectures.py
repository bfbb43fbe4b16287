"""Building the timm or torchvision architecture that a set of weights was trained in. Every tensor gets its place."""

import copy
import math
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

import timm
import torch
import torchvision

from featureuse._base.errors import InputError, listing, unknown
from featureuse.models import presets, template
from featureuse.models.alterations import (
    BESIDE,
    COUNTER,
    Alterations,
    Differences,
    altered,
    layer_of,
    prefix_of,
    respelled,
    shapes_of,
)
from featureuse.models.checkpoint import TRAINING_ONLY, State
from featureuse.models.spec import Preprocessing

Sides = tuple[int, int]
POSITIONS = ("pos_embed", "encoder.pos_embedding")  # in timm and in torchvision
AUXILIARY = {"inception_v3": "AuxLogits.", "googlenet": "aux1."}  # torchvision's heads that serve training only
OWN_FILE = "a Python file whose build() returns the model"
PLACEHOLDER_CLASSES = 1237  # no other dimension of a network has this size
COMMON = (
    "test_resnet",  # the examples', and the quickest to rule out
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *(f"efficientnet_b{size}" for size in range(8)),
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    *("vgg11", "vgg16", "vgg19", "vgg11_bn", "vgg16_bn", "vgg19_bn", "resnext50_32x4d", "wide_resnet50_2"),
    *(
        "convnext_tiny",
        "convnext_small",
        "convnext_base",
        "inception_v3",
        "inception_v4",
        "googlenet",
        "alexnet",
        "efficientnet_v2_s",
    ),
    *("mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large", "mobilenetv2_100", "mobilenetv3_large_100"),
    *(f"vit_{size}_patch16_224" for size in ("tiny", "small", "base")),
    *("vit_b_16", "swin_t", "swin_tiny_patch4_window7_224"),
)


@dataclass(frozen=True)
class Fit:
    architecture: str  # with its library, as in timm:resnet18
    arguments: dict[str, Any]
    alterations: Alterations
    differences: Differences
    prefix: str
    size: Sides | None  # that its positions are made for

    @property
    def outputs(self) -> int:
        return self.arguments["num_classes"]

    def module(self) -> torch.nn.Module:
        module = _build(self.architecture, **self.arguments)
        for name, layer in self.alterations.layers.items():
            parent, _, child = name.rpartition(".")
            setattr(module.get_submodule(parent), child, copy.deepcopy(layer).to_empty(device="cpu"))
        return _loaded(module, self.alterations.state)


def names() -> list[str]:
    return sorted({*timm.list_models(), *torchvision.models.list_models(torchvision.models)})


def fit(state: State, architecture: str | None, size: Sides | None = None) -> Fit:
    """Without an architecture, the first common one that fits. `size` matters to those that are built for one."""
    named = _in_libraries(architecture) if architecture else []
    if architecture and not named:
        close = get_close_matches(architecture.lower(), names(), n=3)
        hint = f"Did you mean {listing(close)}?" if close else "Use a name such as resnet18."
        raise InputError(f"Neither timm nor torchvision has an architecture '{architecture}'. {hint}")
    spelled, misfits = {respelled(name): value for name, value in state.items()}, []
    if len(spelled) < len(state):
        raise InputError(f"The file holds the same layers twice. Save one network, or give {OWN_FILE}.")
    for candidate in [*named, *(one for name in COMMON for one in _in_libraries(name))]:
        found = _try(spelled, candidate, size)
        if found.differences:
            misfits.append(found)
        elif named and candidate not in named:
            raise InputError(
                f"The weights do not fit {architecture}: {misfits[0].differences}. They fit {candidate}: choose that."
            )
        else:
            return found
    nearest = min(misfits[: len(named) or None], key=lambda one: len(one.differences))
    if len(nearest.differences) > len(state) / 2:
        cause = f"do not fit {architecture}: {nearest.differences}" if named else "fit none of the common architectures"
        raise InputError(f"The weights {cause}. Name theirs, as timm or torchvision does, or give {OWN_FILE} (--arch).")
    raise _nearly(nearest)


def _nearly(nearest: Fit) -> InputError:
    def in_file(name: str) -> str:
        return name.removeprefix(BESIDE) if name.startswith(BESIDE) else nearest.prefix + name

    state = {in_file(name): value for name, value in nearest.alterations.state.items()}
    stock = _stock(nearest.architecture, **nearest.arguments).state_dict(prefix=nearest.prefix)
    found = Differences.between(state, stock)
    cause = f"The weights are nearly those of {nearest.architecture}, but {found}."
    try:
        file = template.written(nearest.architecture, nearest.arguments, state, nearest.prefix, found)
    except OSError:
        return InputError(f"{cause} Give {OWN_FILE} as the architecture (--arch).")
    return InputError(
        f"{cause} A build() with these layers is ready in '{file}': fill in its forward(), and give that file as the "
        "architecture (--arch)."
    )


def usual_preprocessing(architecture: str, named: str | None = None) -> Preprocessing:
    """Of the library's pretrained weights, where fine-tuning starts. Only a timm tag in `named` brings their crop."""
    library, _, name = architecture.partition(":")
    if library == "torchvision":
        steps = torchvision.models.get_model_weights(name)["DEFAULT"].transforms()
        # With ImageNet's normalisation, `transform_input` comes to this.
        mean, std = ((0.5,) * 3,) * 2 if name in AUXILIARY else (steps.mean, steps.std)
        return Preprocessing(size=(steps.crop_size[0], steps.crop_size[-1]), mean=mean, std=std)
    tag = (named or "").strip().partition(".")[2]
    try:
        config = timm.get_pretrained_cfg(f"{name}.{tag}" if tag else name)
    except RuntimeError:
        raise unknown("timm model", named, timm.list_pretrained(f"{name}.*")) from None
    if config is None or (name == "test_resnet" and not tag):  # the examples train it from scratch
        return Preprocessing()
    own = presets.of_timm(config.to_dict())
    return own if tag else Preprocessing(size=own.input_size, mean=own.mean, std=own.std)


def _in_libraries(architecture: str) -> list[str]:
    library, _, name = architecture.strip().lower().rpartition(":")
    name = name.partition(".")[0]  # timm's tag names pretrained weights, not a structure
    known = {"timm": timm.is_model(name), "torchvision": name in torchvision.models.list_models(torchvision.models)}
    return [f"{one}:{name}" for one, has in known.items() if has and library in ("", one)]


def _build(architecture: str, **arguments: Any) -> torch.nn.Module:
    library, _, name = architecture.partition(":")
    if library == "timm":
        return timm.create_model(name, **arguments)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return torchvision.models.get_model(name, **arguments)


@cache  # building all the common ones takes seconds
def _stock(architecture: str, **arguments: Any) -> torch.nn.Module:
    """With shapes, and no values."""
    try:
        with torch.device("meta"):
            return _build(architecture, **arguments)
    except (RuntimeError, NotImplementedError):  # a few architectures read tensor values while they are built
        return _build(architecture, **arguments).to("meta")


def _try(state: State, architecture: str, size: Sides | None) -> Fit:
    library, _, name = architecture.partition(":")
    stock = _stock(architecture, num_classes=PLACEHOLDER_CLASSES)
    prefix = prefix_of(state, stock.state_dict())
    own = {key.removeprefix(prefix) if key.startswith(prefix) else BESIDE + key: one for key, one in state.items()}
    arguments: dict[str, Any] = {}
    if library == "torchvision" and name in AUXILIARY:
        arguments = {"init_weights": False, "aux_logits": any(key.startswith(AUXILIARY[name]) for key in own)}
    if size := _built_size(own, stock, size):
        arguments |= {"img_size": size} if library == "timm" else {"image_size": size[0]}
    if arguments:
        try:
            stock = _stock(architecture, num_classes=PLACEHOLDER_CLASSES, **arguments)
        except (AssertionError, TypeError, ValueError, RuntimeError):  # running it says that the size is wrong
            arguments, size = {}, None
    found = _compared(own, architecture, arguments, stock, prefix, size)
    if found.differences and library == "timm" and (converted := _converted_by_timm(own, stock)):
        return min(
            found,
            _compared(converted, architecture, arguments, stock, prefix, size),
            key=lambda one: len(one.differences),
        )
    return found


def _compared(
    state: State, architecture: str, arguments: dict[str, Any], stock: torch.nn.Module, prefix: str, size: Sides | None
) -> Fit:
    expected = stock.state_dict()
    heads = [name for name, value in expected.items() if value.shape[:1] == (PLACEHOLDER_CLASSES,)]
    recomputed = {name for name, _ in stock.named_buffers()} - expected.keys()  # older versions saved these
    state = {name: value for name, value in state.items() if name not in recomputed}
    changes = altered(state, stock, list(dict.fromkeys(map(layer_of, heads))))
    replaced = changes.expected(expected)
    last = [layer for name, layer in changes.layers.items() if heads and heads[-1].startswith(f"{name}.")]
    if last:
        outputs = len(list(last[0].parameters())[-1])
    else:
        outputs = len(state[heads[-1]]) if heads and heads[-1] in state else 1000
    for name in heads:
        if name in replaced and replaced[name].shape[:1] == (PLACEHOLDER_CLASSES,):
            replaced[name] = torch.empty(outputs, *replaced[name].shape[1:], device="meta")
    if differences := Differences.between(changes.state, replaced):
        changes = Alterations(state)
        outputs = len(state[heads[-1]]) if heads and heads[-1] in state else outputs
    changes.assumed = {topic: text.replace(BESIDE, "") for topic, text in changes.assumed.items()}
    return Fit(architecture, {"num_classes": outputs, **arguments}, changes, differences, prefix, size)


def _converted_by_timm(state: State, stock: torch.nn.Module) -> State | None:
    """timm knows its older names and those of the original code. It also drops and resizes, which is not accepted."""

    def values(tensors: State) -> int:
        return sum(one.numel() for name, one in tensors.items() if one.is_floating_point() and "attn_mask" not in name)

    convert = getattr(sys.modules[type(stock).__module__], "checkpoint_filter_fn", None)
    if convert and abs(len(state) - len(stock.state_dict())) < len(state) / 4:
        with suppress(Exception):  # it is written for weights that are known to be its own
            converted = convert(dict(state), stock)
            return converted if values(converted) == values(state) else None
    return None


def _built_size(state: State, stock: torch.nn.Module, size: Sides | None) -> Sides | None:
    """For an architecture that is built for one size: `size`, unless the file's positions need another."""
    config, expected = getattr(stock, "pretrained_cfg", {}), stock.state_dict()
    name = next((name for name in POSITIONS if name in state and name in expected and state[name].ndim == 3), None)
    if name is None:
        return size if config.get("fixed_input_size") else None
    patch = next((one.stride[0] for one in stock.modules() if isinstance(one, torch.nn.Conv2d)), 1)
    side = config["input_size"][1] if config else getattr(stock, "image_size", 0)
    if not 0 <= (extra := expected[name].shape[1] - (side // patch) ** 2) <= 8:  # class and register tokens
        return size
    patches = max(1, state[name].shape[1] - extra)
    if size and (size[0] // patch) * (size[1] // patch) == patches:
        return size
    rows = max(count for count in range(1, math.isqrt(patches) + 1) if patches % count == 0)
    return rows * patch, patches // rows * patch


def load_into(module: torch.nn.Module, state: State) -> torch.nn.Module:
    """The file, or the module, may have wrappers that the other lacks."""
    spelled, inner, misfits = {respelled(name): value for name, value in state.items()}, module, []
    while True:
        own = inner.state_dict()
        expected = {respelled(name): value for name, value in own.items()}
        prefix = prefix_of(spelled, expected)
        found = {name.removeprefix(prefix): value for name, value in spelled.items()}
        found = {name: value for name, value in expected.items() if TRAINING_ONLY.search(name)} | found
        misfits.append(Differences.between(found, expected))
        if not misfits[-1] and len(found) >= len(state):
            _loaded(inner, {name: found[respelled(name)] for name in own if respelled(name) in found})
            return module
        if not (holders := [child for child in inner.children() if len(child.state_dict()) == len(own) > 0]):
            cause = str(min(misfits, key=len)) or "the file holds the same layers twice"
            raise InputError(f"The weights do not fit their architecture: {cause}. Give it the layers of training.")
        inner = holders[0]


def _loaded(module: torch.nn.Module, state: State) -> torch.nn.Module:
    counters = {name: state.get(name, torch.tensor(0)) for name in module.state_dict() if name.endswith(COUNTER)}
    module.load_state_dict({name: state[name] for name in shapes_of(state)} | counters)
    return module
