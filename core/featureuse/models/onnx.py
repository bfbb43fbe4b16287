"""An ONNX graph as a module."""

from pathlib import Path
from typing import Any

import torch

from featureuse._base.errors import InputError, needs_extra
from featureuse.models.loaders import FixedBatches
from featureuse.models.spec import NetworkSpec

TYPES = {"tensor(float)": torch.float32, "tensor(float16)": torch.float16, "tensor(double)": torch.float64}


class Session(torch.nn.Module):
    """It runs on the CPU. `size` is the height and width that the graph insists on, if any."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        name = Path(spec.weights).name
        self._session = session = _open(spec.weights)
        inputs = session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in TYPES:
            raise InputError(f"'{name}' must take one input: a batch of images as floats. Export it that way.")
        self._input, self._type = inputs[0].name, TYPES[inputs[0].type]
        batch, *rest = (side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape)
        self._channels_last = rest[0] not in (1, 3) and rest[2] in (1, 3)
        sides = rest[:2] if self._channels_last else rest[1:]
        self.size = tuple(sides) if all(sides) else None
        self._run = FixedBatches(self._once, batch) if batch else self._once

    def _once(self, pixels: torch.Tensor) -> torch.Tensor:
        laid_out = pixels.permute(0, 2, 3, 1) if self._channels_last else pixels
        outputs = self._session.run(None, {self._input: laid_out.to("cpu", self._type).contiguous().numpy()})
        return torch.from_numpy(outputs[0])

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._run(pixels)


def _open(file: str) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise needs_extra("An ONNX model", "onnx") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # each core runs a batch of its own
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base class
        raise InputError(f"'{Path(file).name}' is not a readable ONNX model ({error}). Export it again.") from None
