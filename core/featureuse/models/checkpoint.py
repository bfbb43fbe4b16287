"""Telling a network's tensors from the rest of what training saved. Whatever is left out is said."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from featureuse._base.errors import listing

State = dict[str, torch.Tensor]
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net", "network", "weights")
RESUMING = re.compile(r"optim|^opt$|sched|scaler|callbacks|loops|rng|random|hyper_?param|hparams|^args$|config|^cfg$")
TRAINING_ONLY = re.compile(r"(^|[._])(loss|criterion|metrics?|(class|pos)_weights?|n_averaged)($|[._])")
AVERAGED = re.compile(r"(^|[._])(ema|swa)($|[._])", re.IGNORECASE)
LAYER_PARTS = ("weight", "bias")
EMA_TAKEN = "The file has plain and averaged (EMA) weights. The EMA is taken, as timm does; --no-ema takes the others."


@dataclass(frozen=True)
class Checkpoint:
    plain: State
    averaged: State  # those of them that have a moving average, under the same names
    left_out: list[str]

    def state(self, ema: bool) -> State:
        return self.plain | self.averaged if ema else self.plain

    @property
    def assumed(self) -> dict[str, str]:
        unused = f"These tensors are taken to serve training only, and are left out: {listing(self.left_out)}."
        return ({"ema": EMA_TAKEN} if self.averaged else {}) | ({"unused": unused} if self.left_out else {})


def checkpoint_of(saved: Any) -> Checkpoint:
    groups = dict(_groups(saved, ""))
    if not groups:
        return Checkpoint({}, {}, [])
    largest = max(map(len, groups.values()))
    main = min((path for path in groups if 3 * len(groups[path]) >= largest), key=lambda path: _rank(path, groups))
    state, left_out = {main + name: value for name, value in groups[main].items()}, []
    for path, group in groups.items():
        if path == main:
            continue
        if group.keys() == groups[main].keys() and not AVERAGED.search(path):  # such as the best epoch so far
            left_out.append(f"{path}*")
            continue
        is_module = bool(path) and any(name.endswith(LAYER_PARTS) for name in group)
        for name, value in group.items():
            if is_module or name.endswith((*LAYER_PARTS, "temperature")):
                state[path + name] = value
            else:
                left_out.append(path + name)
    training = [name for name in state if TRAINING_ONLY.search(name)]
    if len(training) < len(state) / 2:  # otherwise the network itself has such a name
        left_out += training
        state = {name: value for name, value in state.items() if name not in training}
    plain, averaged = _split_off_average(state)
    wrapper = main if all(name.startswith(main) for name in plain) else ""
    plain, averaged = ({name.removeprefix(wrapper): one for name, one in part.items()} for part in (plain, averaged))
    return Checkpoint(plain, averaged, [name.removeprefix(wrapper) for name in left_out])


def _rank(path: str, groups: dict[str, State]) -> tuple[bool, int, int]:
    key = path.rstrip(".").rpartition(".")[2]
    return bool(AVERAGED.search(path)), [*WRAPPERS, key].index(key), -len(groups[path])


def _groups(saved: Any, path: str) -> Iterator[tuple[str, State]]:
    """Every mapping that holds tensors, by the keys that lead to it."""
    if not isinstance(saved, Mapping) or path.count(".") > 8:  # a pickle can hold itself
        return
    group = {}
    for key, value in saved.items():
        if key == "temperature" and isinstance(value, float) and not path:
            group[key] = torch.tensor(value)
        elif isinstance(value, torch.Tensor):
            group[str(key)] = value
        elif not RESUMING.search(str(key).lower()):
            if isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
                group[f"{key}.*"] = value[0]  # without names, they can only be reported
            yield from _groups(value, f"{path}{key}.")
    if group:
        yield path, group


def common_prefix(names: list[str]) -> str:
    shared = os.path.commonprefix(names)  # noqa: RUF071  (these are no paths)
    return shared[: shared.rfind(".") + 1]


def _split_off_average(state: State) -> tuple[State, State]:
    """An average is a second copy of the tensors under a name such as `model_ema`, sometimes without the buffers."""
    marked = [name for name in state if AVERAGED.search(name)]
    plain = {name: value for name, value in state.items() if not AVERAGED.search(name)}
    root = common_prefix([name for name in marked if state[name].ndim])
    copy = {name.removeprefix(root): state[name] for name in marked if name.startswith(root)}
    longest = max(copy, key=len, default="")
    for prefix in (name.removesuffix(longest) for name in plain if f".{name}".endswith(f".{longest}")):
        averaged = {prefix + name: value for name, value in copy.items() if prefix + name in plain}
        if 3 * len(averaged) >= len(plain) and all(prefix + name in plain for name in copy if copy[name].ndim):
            return plain, averaged
    return state, {}
