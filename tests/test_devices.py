"""The rules of an accelerator, tried without one."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from featureuse.models import devices, in_memory
from featureuse.models.predict import _Runner, _Work
from featureuse.models.spec import NetworkSpec, Preprocessing

APPLE = torch.device("mps")


class AppleRules(TorchFunctionMode):
    """Computes on the CPU, notes which memory stands for the device's, and refuses what the device would."""

    def __init__(self):
        super().__init__()
        self.there = {}  # by address. Holding on to each tensor keeps its address from being used again

    def is_there(self, tensor):
        return tensor.untyped_storage().data_ptr() in self.there

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = any(map(self.is_there, tensors))
        if function == torch.Tensor.device.__get__ and there:
            return APPLE
        if function in (torch.Tensor.to, torch.Tensor.cpu):
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:] or ["cpu"], **kwargs)
            there = there if device is None else device == APPLE
            result = args[0].to(dtype or args[0].dtype, copy=True)
        elif there and function is torch.Tensor.numpy:
            raise TypeError("Bring the tensor back to the CPU first.")
        elif function.__name__ in ("__set__", "_has_compatible_shallow_copy_type"):  # a module's weights are moving
            return function(*args, **kwargs)
        elif there and not all(self.is_there(tensor) or not tensor.ndim for tensor in tensors):
            raise RuntimeError(f"{function} mixes devices.")
        else:
            result = function(*args, **kwargs)
        for tensor in (leaf for leaf in tree_leaves(result) if there and isinstance(leaf, torch.Tensor)):
            if tensor.dtype == torch.float64:
                raise TypeError("The device has no float64.")
            self.there[tensor.untyped_storage().data_ptr()] = tensor
        return result


def test_the_rules_are_kept():
    with AppleRules():
        moved = torch.ones(2).to(APPLE)
        for breach in (moved.double, moved.numpy, lambda: moved + torch.ones(2)):
            with pytest.raises((TypeError, RuntimeError)):
                breach()
        assert (moved * 2).cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize(
    "model",
    [
        lambda pixels: pixels.mean(axis=(1, 2)) / 255,
        torch.nn.Sequential(torch.nn.Conv2d(3, 2, 3), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()),
    ],
)
def test_a_function_and_a_module_score_as_on_the_cpu(model, monkeypatch):
    images = list(np.random.default_rng(0).integers(255, size=(3, 8, 8, 3), dtype=np.uint8))
    network = in_memory.network_of(model, NetworkSpec(weights="", preprocessing=Preprocessing(size=(8, 8))))
    work = _Work(range(3), images, np.ones((1, 3), bool), [])
    with devices.one_core_per_thread():
        expected = _Runner([network], "cpu", 0)(work).outputs[0]
        monkeypatch.setattr(devices, "pick", lambda name: APPLE)
        with AppleRules() as rules:
            found = _Runner([network], "auto", 0)(work).outputs[0]
    assert found == pytest.approx(expected, abs=1e-5)
    assert bool(rules.there) == isinstance(model, torch.nn.Module)
