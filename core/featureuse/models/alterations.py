"""What people change in a stock network, read from its weights: the names, the input channels and the head."""

import re
from collections import OrderedDict
from dataclasses import dataclass, field

import torch
from torch import nn

from featureuse.models.checkpoint import State

Shapes = dict[str, tuple[int, ...]]
COUNTER = "num_batches_tracked"
BESIDE = "^"  # marks the name of a tensor that lies outside the stock network
SPELLINGS = (
    (r"(?<![^.])(_orig_mod|module|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.", ""),  # wrappers, at any depth
    (r"(denselayer\d+\.(?:norm|conv))\.([12]\.)", r"\1\2"),  # torchvision's DenseNet before 0.3, as in CheXNet
    (r"(encoder_layer_\d+\.mlp\.)linear_1\.", r"\g<1>0."),  # torchvision's ViT before 0.13
    (r"(encoder_layer_\d+\.mlp\.)linear_2\.", r"\g<1>3."),
)


def respelled(name: str) -> str:
    for old, new in SPELLINGS:
        name = re.sub(old, new, name)
    return name


def shapes_of(state: State) -> Shapes:
    return {name: tuple(value.shape) for name, value in state.items() if not name.endswith(COUNTER)}


def layer_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].removeprefix(BESIDE)


def prefix_of(state: State, expected: State) -> str:
    """What stands before the expected names, where most of them are found."""
    names = list(shapes_of(expected))
    anchors = names[:: max(1, len(names) // 4)]
    found = {name.removesuffix(one) for one in anchors for name in state if f".{name}".endswith(f".{one}")}
    return max(sorted(found, key=len), key=lambda prefix: sum(prefix + name in state for name in names), default="")


@dataclass(frozen=True)
class Differences:
    """By the names of tensors."""

    lacking: list[str]
    extra: list[str]
    reshaped: dict[str, str]

    @classmethod
    def between(cls, state: State, expected: State) -> "Differences":
        found, wanted = shapes_of(state), shapes_of(expected)
        return cls(
            [name for name in wanted if name not in found],
            [name for name in found if name not in wanted],
            {name: f"{found[name]}, not {one}" for name, one in wanted.items() if found.get(name, one) != one},
        )

    def __len__(self) -> int:
        return len(self.lacking) + len(self.extra) + len(self.reshaped)

    def __str__(self) -> str:
        def layers(names: list[str]) -> str:
            distinct = [f"'{name}'" for name in dict.fromkeys(map(layer_of, names))]
            return ", ".join(distinct[:6]) + (f" and {len(distinct) - 6} more" if len(distinct) > 6 else "")

        parts = [f"the file also has {layers(self.extra)}"] if self.extra else []
        parts += [f"it lacks {layers(self.lacking)}"] if self.lacking else []
        return "; ".join([*parts, *(f"'{name}' has the shape {how}" for name, how in [*self.reshaped.items()][:3])])


@dataclass
class Alterations:
    state: State
    layers: dict[str, nn.Module] = field(default_factory=dict)  # that replace the stock ones
    assumed: dict[str, str] = field(default_factory=dict)

    def expected(self, stock: State) -> State:
        replaced = tuple(f"{name}." for name in self.layers)
        kept = {name: value for name, value in stock.items() if not name.startswith(replaced)}
        for name, layer in self.layers.items():
            kept |= layer.state_dict(prefix=f"{name}.")
        return kept


def altered(state: State, stock: nn.Module, classifiers: list[str]) -> Alterations:
    """`state` has the stock network's own names, where it has its layers. New layers are on the meta device."""
    found = Alterations(dict(state))
    temperatures = [name for name in state if _last_part(name) == "temperature" and state[name].numel() == 1]
    temperature = found.state.pop(temperatures[0]).item() if len(temperatures) == 1 else None
    with torch.device("meta"):
        _grey_input(found, stock)
        last = [_head(found, stock, name) for name in classifiers]
    if temperature is not None and temperature > 0 and len(last) == 1 and last[0]:
        for name in {f"{last[0]}.weight", f"{last[0]}.bias"} & found.state.keys():
            found.state[name] = found.state[name].float() / temperature
        found.assumed["temperature"] = f"The logits are taken to be divided by the temperature {temperature:.4g}."
    elif temperature is not None:
        found.state[temperatures[0]] = state[temperatures[0]]
    return found


def _grey_input(found: Alterations, stock: nn.Module) -> None:
    for name, first in stock.named_modules():
        if isinstance(first, nn.Conv2d):
            weight = found.state.get(f"{name}.weight")
            if weight is not None and weight.shape == (first.out_channels, 1, *first.kernel_size):
                grey = type(first).__new__(type(first))  # of the same class, which may pad in its own way
                grey.__dict__.update(first.__dict__, in_channels=1, _parameters={})
                grey.weight = nn.Parameter(torch.empty(weight.shape))
                grey.bias = nn.Parameter(torch.empty(len(weight))) if f"{name}.bias" in found.state else None
                found.layers[name] = grey
            return


def _head(found: Alterations, stock: nn.Module, classifier: str) -> str | None:
    """Puts the file's dense layers in the place of a stock classifier. Returns the name of the last one."""
    own = shapes_of(stock.state_dict())
    stock_layers = set(map(layer_of, own))
    parent = classifier.rpartition(".")[0]
    places = [classifier]
    if isinstance(around := stock.get_submodule(parent), nn.Sequential) and parent and all(map(_is_dense, around)):
        places.append(parent)
    for place in places:
        linear = [one for one in stock.get_submodule(place).modules() if isinstance(one, nn.Linear)]
        others = [name for name in own if name.startswith(f"{places[-1]}.") and not name.startswith(f"{place}.")]
        if not linear or any(name not in found.state or found.state[name].shape != own[name] for name in others):
            continue
        foreign = [name for name in found.state if name not in own and layer_of(name) not in stock_layers]
        inside = [name for name in found.state if name.startswith(f"{place}.")]
        if place != places[-1] and any(name.startswith(f"{parent}.") and name not in inside for name in foreign):
            continue
        if not inside and place != places[-1]:
            continue
        # Where the stock classifier is gone, the layers beside the network are its head.
        names = inside or foreign
        if not (layers := _chain({name: found.state[name] for name in names}, linear[0].in_features)):
            continue
        tensors = {name: found.state.pop(name) for name in names}
        head, renamed = _sequence(layers)
        for name, value in tensors.items():
            found.state[f"{place}.{renamed[layer_of(name)]}{name.rpartition('.')[2]}"] = value
        found.layers[place] = head
        if isinstance(head, nn.Sequential) or not inside:
            steps = ", ".join(type(one).__name__ for one in (head if isinstance(head, nn.Sequential) else [head]))
            found.assumed["head"] = (
                f"Weights do not show activations, so the head ({', '.join(layers)}) is taken to be {steps}, on the "
                "pooled features. If it is not, give a Python file whose build() returns the model as the architecture."
            )
        return f"{place}.{renamed[list(layers)[-1]]}".rstrip(".")
    return None


def _is_dense(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear | nn.Dropout) or type(layer).__module__ == nn.ReLU.__module__


def _chain(state: State, width: int) -> dict[str, nn.Module]:
    """The layers in order, if each takes what the one before it gives, and the last is linear."""
    names = list(dict.fromkeys(map(layer_of, state)))
    if len({layer_of(name) for name in names}) == 1 or names == sorted(names):  # safetensors puts 10 before 2
        names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(4), name))
    layers: dict[str, nn.Module] = {}
    for name in names:
        weight = state.get(f"{name}.weight")
        if weight is None or weight.ndim > 2 or weight.shape[-1:] != (width,):
            return {}
        if weight.ndim == 2:
            layers[name], width = nn.Linear(width, len(weight), f"{name}.bias" in state), len(weight)
        else:
            layers[name] = nn.BatchNorm1d(width) if f"{name}.running_mean" in state else nn.LayerNorm(width)
    return layers if layers and isinstance(layers[names[-1]], nn.Linear) else {}


def _sequence(layers: dict[str, nn.Module]) -> tuple[nn.Module, dict[str, str]]:
    """With each layer's new prefix. A ReLU follows each hidden layer, at the first gap in their numbers."""
    if len(layers) == 1:
        return next(iter(layers.values())), dict.fromkeys(layers, "")
    steps: OrderedDict[str, nn.Module] = OrderedDict()
    renamed, previous, after_linear = {}, "", False
    for name, layer in layers.items():
        own, is_linear = _last_part(name), isinstance(layer, nn.Linear)
        numbered = own.isdigit() and previous.isdigit() and int(own) > int(previous)
        if after_linear and (int(own) > int(previous) + 1 if numbered else is_linear):
            steps[f"relu_{len(steps)}"], after_linear = nn.ReLU(), False
        key = f"{own}_{len(steps)}" if own in steps else own
        steps[key], renamed[name], previous, after_linear = layer, f"{key}.", own, after_linear or is_linear
    return nn.Sequential(steps), renamed
