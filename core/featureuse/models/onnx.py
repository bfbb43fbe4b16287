"""An ONNX graph as a module."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from featureuse._base.errors import InputError, listing, needs_extra, unknown
from featureuse._base.parallel import cores
from featureuse.models.loaders import FixedBatches
from featureuse.models.onnx_file import producers
from featureuse.models.spec import GUESSABLE, NetworkSpec, Preprocessing, Proposal, distinct_names

TYPES = {"tensor(float)": torch.float32, "tensor(float16)": torch.float16, "tensor(double)": torch.float64}
SCORES = re.compile("logit|prob|score|softmax|sigmoid|pred|class", re.IGNORECASE)
NO_SCORES = re.compile("emb|feat|hidden|pool|latent|aux", re.IGNORECASE)
METADATA = {
    "classes": ("names", "classes", "class_names", "labels", "label_names", "id2label", "categories"),
    "size": ("imgsz", "input_size", "image_size", "img_size", "size"),
    "mean": ("mean", "image_mean"),
    "std": ("std", "image_std"),
}


class Session(torch.nn.Module):
    """`size` is the height and width that the graph insists on, if any."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        name = Path(spec.weights).name
        self._session = session = _open(spec.weights, 1)  # on the CPU, each core runs a batch of its own
        self._file, self._cores = spec.weights, cores()
        self._alone: dict[torch.device, Any] = {}
        outputs = [one.name for one in session.get_outputs()]
        self.output = spec.output or outputs[0]
        if self.output not in outputs:
            raise unknown(f"output of '{name}' named", self.output, outputs)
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
        inputs = {self._input: laid_out.to("cpu", self._type).contiguous().numpy()}
        return torch.from_numpy(self._on(pixels.device).run([self.output], inputs)[0]).float().to(pixels.device)

    def _on(self, device: torch.device) -> Any:
        """Batches for an accelerator come one at a time. Unless onnxruntime can use it, each gets every core."""
        if device.type != "cpu" and device not in self._alone:
            self._alone[device] = _open(self._file, self._cores, device)
        return self._alone.get(device, self._session)

    def steps(self) -> tuple[str, Any]:
        """Its output, and a function from any value to its operator and that operator's inputs."""
        graph = producers(Path(self._file))
        return self.output, lambda value: graph.get(value, ("", []))

    def proposal(self, spec: NetworkSpec, classes: int = 0) -> Proposal:
        """`classes` is how many the user has named."""
        told = self._metadata()
        names = told.get("classes")
        names = [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names
        names = distinct_names(names) if isinstance(names, list | tuple) else []
        widths = self._score_outputs()
        expected = classes or len(names)
        output = min(
            widths,
            key=lambda one: (
                widths[one] != expected,
                bool(NO_SCORES.search(one)),
                not SCORES.search(one),
                widths[one] or 0,
            ),
        )
        assumed = {}
        if len(every := [one.name for one in self._session.get_outputs()]) > 1:
            assumed["output"] = f"Of the outputs {listing(every)}, '{output}' is taken to hold the scores."
        recipe, guessed = Preprocessing(), set(GUESSABLE)
        with suppress(InputError, TypeError, ValueError):
            sides: Any = self.size or told.get("size")
            sides = [sides] if isinstance(sides, int | str) else [side for side in sides if int(side) > 3]
            recipe = recipe.changed("x".join(map(str, sides[-2:])) or "none", None, None, None)
            guessed.remove("size")
        with suppress(InputError, KeyError):
            recipe = recipe.changed(None, None, str(told["mean"]), str(told["std"]))
            guessed.remove("normalisation")
        if self._channels_last:
            assumed["keras"] = (
                "Its input is laid out as Keras's, whose models often take 0 to 255, and some BGR (--pixel-format)."
            )
        fields = {"preprocessing": recipe, "assumed": assumed, "output": None if output == every[0] else output}
        fitting = tuple(names) if widths[output] in (None, len(names)) else ()
        return Proposal(spec.model_copy(update=fields), widths[output], fitting, tuple(guessed), tuple(widths))

    def _score_outputs(self) -> dict[str, int | None]:
        """Those with one row of floats for each image, and their width, if the graph tells it."""
        widths = {}
        for one in self._session.get_outputs():
            sides = [side for side in one.shape[1:] if side != 1] or [1 if one.shape else None]
            if one.type in TYPES and len(sides) == 1:
                widths[one.name] = sides[0] if isinstance(sides[0], int) else None
        if not widths:
            raise InputError(f"No output of '{Path(self._file).name}' is a row of scores. Export its logits.")
        return widths

    def _metadata(self) -> dict[str, Any]:
        written = {key.lower(): text for key, text in self._session.get_modelmeta().custom_metadata_map.items()}
        found: dict[str, Any] = {}
        for topic, keys in METADATA.items():
            if text := next((written[key] for key in keys if key in written), None):
                try:
                    found[topic] = ast.literal_eval(text)
                except (ValueError, SyntaxError, TypeError):
                    found[topic] = re.split(r"[,;\n]", text.strip()) if topic == "classes" else text
        if isinstance(names := found.get("classes"), dict) and not all(str(key).isdigit() for key in names):
            found["classes"] = sorted(names, key=lambda name: str(names[name]).zfill(9))  # from name to number
        return found

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._run(pixels)


def _open(file: str, threads: int, device: torch.device | None = None) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise needs_extra("An ONNX model", "onnx") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if device and device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0, "use_tf32": 0}))
    try:
        return onnxruntime.InferenceSession(file, options, providers=providers)
    except Exception as error:  # its errors share no other base class
        raise InputError(f"'{Path(file).name}' is not a readable ONNX model ({error}). Export it again.") from None
