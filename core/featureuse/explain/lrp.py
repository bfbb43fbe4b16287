"""Layer-wise relevance propagation, as gradient x input through changed gradients.

The rules attach to torch's functions, not to modules. They therefore reach every library's blocks, without a list of
known ones that would skip the others in silence.

- Convolutions, with the batch normalisation that follows them: the γ rule, for inputs and outputs of either sign.
- The first convolution: the box rule for bounded pixels.
- Dense layers, sums and average pooling: in proportion to the contributions, which is the plain gradient.
- Activations pass relevance on unchanged, and gates get none.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.grad import conv2d_input
from torch.overrides import TorchFunctionMode

from featureuse._base.errors import DoesNotFit
from featureuse.models.network import Network

GAMMA = 0.25
ACTIVATIONS = {"silu", "gelu", "hardswish", "hardtanh", "relu6", "mish", "elu", "selu", "tanh"}
GATES = {"sigmoid", "hardsigmoid"}
WITHOUT_RULE = {"softmax", "scaled_dot_product_attention", "multi_head_attention_forward", "layer_norm", "group_norm"}

Tensor = torch.Tensor
Bounds = tuple[Tensor, Tensor]


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    return (above / below).nan_to_num(0, 0, 0)


class _Layer:
    """`outputs = apply(inputs, weight) + bias`, where `apply` is linear in each."""

    def __init__(self, inputs: Tensor, weight: Tensor, bias: Tensor, apply: Any, transposed: Any) -> None:
        self.inputs, self.weight, self.bias, self.apply, self.transposed = inputs, weight, bias, apply, transposed

    def gamma_rule(self, gamma: float, outputs: Tensor, slopes: Tensor) -> Tensor:
        # Contributions of the output's sign count 1 + γ times. With z⁺ = (z + |z|) / 2, that takes one more pass.
        inputs, sizes, sign = self.inputs.detach(), self.weight.abs(), outputs.sign()
        mix = gamma / (2 + gamma)
        share = slopes * _ratio(outputs, outputs + mix * sign * (self.apply(inputs.abs(), sizes) + self.bias.abs()))
        return self.transposed(share, self.weight) + mix * inputs.sign() * self.transposed(share * sign, sizes)

    def box_rule(self, bounds: Bounds, outputs: Tensor, slopes: Tensor) -> Tensor:
        """Returns relevance itself, since a pixel of 0 has some too."""
        inputs = self.inputs.detach()
        parts = (inputs - bounds[0], self.weight.clamp(min=0)), (inputs - bounds[1], self.weight.clamp(max=0))
        share = _ratio(slopes * outputs, sum(self.apply(*part) for part in parts))  # type: ignore[arg-type]
        return sum(gap * self.transposed(share, weight) for gap, weight in parts)  # type: ignore[return-value]


class _Redirect(torch.autograd.Function):
    """Puts out `outputs`, and sends the gradient to `inputs` by a rule."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, outputs: Tensor, rule: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        context.rule = partial(rule, outputs)
        return outputs.clone()  # residual blocks add in place

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, None, None]:
        return context.rule(slopes), None, None


class RelevanceRules(TorchFunctionMode):
    """While it is active, activation x gradient is relevance, at any layer."""

    def __init__(self, gamma: float = GAMMA, bounds: Bounds | None = None) -> None:
        self.gamma, self.bounds = gamma, bounds
        self._last: tuple[Tensor, _Layer, Bounds | None] | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if not (args and isinstance(args[0], Tensor) and args[0].requires_grad):
            return function(*args, **kwargs)
        if name in WITHOUT_RULE:
            raise DoesNotFit(f"LRP has no rule for this model's {name.replace('_', ' ')}. Use integrated gradients.")
        if name not in {"conv2d", "batch_norm", *ACTIVATIONS, *GATES}:
            return function(*args, **kwargs)
        inputs, plain = args[0], args[0].detach()
        outputs = function(plain.clone() if kwargs.get("inplace") else plain, *args[1:], **kwargs)
        if name in GATES:
            return outputs
        if name in ACTIVATIONS:
            return inputs * _ratio(outputs, plain)
        if name == "conv2d":
            layer, bounds, self.bounds = _convolution(*args, **kwargs), self.bounds, None
        else:
            layer, bounds = self._normalisation(*args, **kwargs)
        rule = partial(layer.box_rule, bounds) if bounds else partial(layer.gamma_rule, self.gamma)
        result = _Redirect.apply(layer.inputs, outputs, rule)
        self._last = (result, layer, bounds) if name == "conv2d" else None
        return result

    def _normalisation(
        self, inputs: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any, *rest: Any, **named: Any
    ) -> tuple[_Layer, Bounds | None]:
        if mean is None:
            raise DoesNotFit("LRP has no rule for normalising by the batch at hand. Use integrated gradients.")
        scale = (1 if weight is None else weight) / (variance + named.get("eps", rest[-1] if rest else 1e-5)).sqrt()
        scale, shift = (one[:, None, None] for one in (scale, (0 if bias is None else bias) - scale * mean))
        if inputs.ndim == 2:
            scale, shift = scale.flatten(), shift.flatten()
        if self._last is None or self._last[0] is not inputs or inputs._version:
            return _Layer(inputs, scale, shift, torch.mul, torch.mul), None
        _, first, bounds = self._last
        merged = first.weight * scale[..., None], first.bias * scale + shift
        return _Layer(first.inputs, *merged, first.apply, first.transposed), bounds


def _convolution(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *layout: Any, **named: Any) -> _Layer:
    def apply(values: Tensor, own: Tensor) -> Tensor:
        return functional.conv2d(values, own, None, *layout, **named)

    def transposed(slopes: Tensor, own: Tensor) -> Tensor:
        if any(isinstance(one, str) for one in (*layout, *named.values())):  # padding="same"
            return torch.func.vjp(lambda values: apply(values, own), inputs.detach())[1](slopes)[0]
        return conv2d_input(inputs.shape, own, slopes, *layout, **named)

    return _Layer(inputs, weight, (weight.new_zeros(1) if bias is None else bias)[:, None, None], apply, transposed)


def lrp(network: Network, pixels: Tensor, target: int, gamma: float = GAMMA) -> Tensor:
    inputs = network.normalised(pixels).detach().requires_grad_()
    black, white = (network.normalised(pixels.new_full((1, 3, 1, 1), value)) for value in (0, 1))
    with torch.enable_grad():
        with RelevanceRules(gamma, (black, white)) as rules:
            outputs = network.of_normalised(inputs)
        if not outputs.requires_grad:
            raise DoesNotFit("LRP needs logits, and this model ends in a sigmoid. Use integrated gradients.")
        (slopes,) = torch.autograd.grad(outputs[:, target].sum(), inputs)
    return (slopes * inputs if rules.bounds else slopes).sum(dim=1)
