"""A model that runs here: a file, a folder, or the name of a published one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from featureuse._base.errors import InputError, checked, counted
from featureuse.models import trust
from featureuse.models.formats import FORMATS
from featureuse.models.spec import MOST_COPIES, WEIGHT_SUFFIXES, NetworkSpec, joined_names, split_names
from featureuse.storage.settings import Model
from featureuse.study.changes.models import network_file
from featureuse.study.dataset import Dataset
from featureuse.study.model_proposals import (
    architecture_names,
    label_guesses,
    name_of,
    needs_architecture,
    propose_network,
    weights_beside,
)
from featureuse_ui.panels.model_form.common import AGGREGATES, last_questions, save
from featureuse_ui.picker import file_field, path_field
from featureuse_ui.widgets import choose, kept, plain, warning

if TYPE_CHECKING:
    from featureuse.models.spec import Proposal

ACTIVATIONS = {
    "softmax": "One class per image (softmax)",
    "sigmoid": "Several findings, or one logit (sigmoid)",
    "none": "Raw outputs, as of a regression",
}
PIXEL_FORMATS = {
    "rgb": "RGB from 0 to 1 (PyTorch)",
    "bgr": "BGR from 0 to 1 (OpenCV)",
    "rgb255": "RGB from 0 to 255 (Keras's EfficientNet)",
    "bgr255": "BGR from 0 to 255 (Keras's ResNet and VGG)",
}
OWN_CODE = "(my own Python file)"


def show(dataset: Dataset, key: str, model: Model | None, previous: Model | None) -> None:
    study = dataset.study
    if not dataset.data.images:
        raise InputError("A model needs images to run on. Choose the image folder above.")
    own = model.network.with_paths(study.path) if model and model.network else None
    path = file_field(
        study,
        "Weights file, ONNX file, or a name on Hugging Face",
        suffixes=(*WEIGHT_SUFFIXES, ".json"),
        current=Path(own.weights) if own else None if previous else weights_beside(dataset),
        **kept(f"{key} weights"),
        help="Of a timm or Hugging Face folder, choose config.json. A name looks like timm/resnet18.a1_in1k.",
    )
    if path is None:
        return
    source, key = path.as_posix(), f"{key} {path}"
    own = own if own and Path(own.weights) == path else None
    proposal = _proposal(source, key, own)
    if proposal is None or not trusted(proposal.spec, key):
        return
    # Models of one study are usually trained alike.
    like = own or (previous.network if previous and "size" in proposal.guessed else None)
    if like and not own and (like.architecture, like.format) != (proposal.spec.architecture, proposal.spec.format):
        like = like if proposal.spec.preprocessing == NetworkSpec(weights="").preprocessing else None
    guesses = [like.classes if like else [], list(proposal.classes), *label_guesses(dataset)]
    proposed = next((names for names in guesses if names and proposal.outputs in (None, len(names))), [])
    start = like or proposal.spec
    left, right = st.columns([3, 1])
    text = left.text_input(
        "Class names, in the order of the model's outputs",
        joined_names(proposed),
        **kept(f"{key} classes"),
        help="Most training tools sort them alphabetically. A wrong order shows in the accuracy.",
    )
    size = right.text_input(
        "Input size",
        _size(start.preprocessing.size),
        **kept(f"{key} size"),
        help="As in training: 224, or height x width.",
    )
    settings = _choices(key, own or proposal.spec, proposal) | _settings(key, start, size)
    spec = _with_assumptions(
        key, checked(NetworkSpec, dict(proposal.spec) | settings, "The model's settings"), start, own, proposal
    )
    classes = split_names(text)
    if fields := last_questions(dataset, key, name_of(source), classes, model, previous):
        with st.spinner("Checking that the model runs"):
            network = network_file(study, spec, classes, source)
        save(dataset, fields | {"network": network}, model)


def _proposal(source: str, key: str, own: NetworkSpec | None) -> "Proposal | None":
    with st.spinner("Reading the model"):
        if needs_architecture(source):
            architecture = choose(
                "Architecture",
                [None, OWN_CODE, *architecture_names()],
                own and (OWN_CODE if own.factory else own.architecture),
                format_func=lambda name: name or "Find it from the weights",
                **kept(f"{key} architecture"),
            )
        else:
            architecture = None
        if architecture == OWN_CODE:
            current = Path(own.factory) if own and own.factory else None
            file = path_field(
                "File whose build() returns the model", suffixes=[".py"], current=current, **kept(f"{key} factory")
            )
            if file is None:
                return None
            architecture = str(file)
        proposal = propose_network(source, architecture)
    spec = proposal.spec
    found = (
        f"The weights fit {spec.architecture}" if spec.architecture and not spec.factory else FORMATS[spec.format].title
    )
    st.caption(plain(found + (f", with {counted(proposal.outputs, 'output')}." if proposal.outputs else ".")))
    return proposal


def _choices(key: str, start: NetworkSpec, proposal: "Proposal") -> dict[str, Any]:
    """Where the file holds more than one candidate."""
    chosen: dict[str, Any] = {}
    if proposal.spec.ema:
        chosen["ema"] = st.checkbox("Take the averaged (EMA) weights, if it has both", start.ema, **kept(f"{key} ema"))
    if len(outputs := proposal.graph_outputs) > 1:
        shown = start.output or outputs[0]
        output = choose("Output that holds the scores", outputs, shown, **kept(f"{key} output"))
        chosen["output"] = start.output if output == shown else output
    return chosen


def _with_assumptions(
    key: str, spec: NetworkSpec, start: NetworkSpec, own: NetworkSpec | None, proposal: "Proposal"
) -> NetworkSpec:
    """Shows them. What the user has changed or confirmed is none."""
    now, before = spec.preprocessing, start.preprocessing
    told = {
        "size": now.resizing != before.resizing,
        "normalisation": now.normalisation != before.normalisation,
        "keras": now.normalisation != before.normalisation,
        "activation": spec.activation != start.activation or proposal.outputs == 1,
        "ema": not spec.ema,
        "output": spec.output != proposal.spec.output,
    }
    guessed = [topic for topic in proposal.guessed if not told[topic] and (own is None or topic in own.assumed)]
    spec.assumed = {topic: text for topic, text in spec.assumed.items() if not told.get(topic)}
    notice = st.empty()
    if guessed and st.checkbox("The size, normalisation and outputs are those of training", **kept(f"{key} confirmed")):
        guessed = []
    spec = spec.with_guesses(guessed)
    with notice:
        show_assumptions(spec)
    return spec


def show_assumptions(spec: NetworkSpec) -> None:
    if spec.assumed:
        st.info("**Assumed**\n" + "".join(f"\n- {plain(text)}" for text in spec.assumptions), icon=":material/help:")


def trusted(spec: NetworkSpec, key: str) -> bool:
    """Asks, where the model has a file that can run code."""
    try:
        trust.require(spec)
    except trust.Untrusted as doubt:
        warning(str(doubt).replace(" (--trust)", ""))
        if st.button("I trust this file", key=f"{key} trust", icon=":material/verified_user:"):
            trust.grant(doubt.path)
            st.rerun()
        return False
    return True


def _settings(key: str, start: NetworkSpec, size: str) -> dict[str, Any]:
    recipe = start.preprocessing
    with st.expander("Normalisation, outputs and augmentation"):
        pixel_format = choose(
            "Pixels that the model takes", PIXEL_FORMATS, recipe.pixel_format, **kept(f"{key} pixels")
        )
        recipe = recipe.changed(None, None, None, None, pixel_format)
        first, second, third = st.columns(3)
        mean = first.text_input(
            "Mean",
            ", ".join(map(str, recipe.mean)),
            **kept(f"{key} mean {pixel_format}"),
            help="In the order and the range of these pixels.",
        )
        std = second.text_input(
            "Standard deviation", ", ".join(map(str, recipe.std)), **kept(f"{key} std {pixel_format}")
        )
        if recipe.pipeline:
            st.caption("Its library resizes and crops the images, unless you change the size or the crop.")
        crop = third.text_input("Centre crop", _size(recipe.crop), **kept(f"{key} crop"), placeholder="None")
        first, second, third = st.columns(3)
        with first:
            activation = choose("Outputs", ACTIVATIONS, start.activation, **kept(f"{key} activation"))
        copies = second.number_input(
            "Copies of each image",
            1,
            MOST_COPIES,
            start.copies,
            **kept(f"{key} copies"),
            help="More than one are cropped, flipped and tinted at random (test-time augmentation).",
        )
        with third:
            aggregate = choose(
                "Combine the copies by", AGGREGATES, start.aggregate, **kept(f"{key} how"), disabled=copies == 1
            )
        reduced = st.checkbox(
            "Reduced precision (bfloat16)",
            start.precision == "bfloat16",
            **kept(f"{key} precision"),
            help="Much faster on recent processors, and slower on old ones. Scores keep two or three digits.",
        )
    return {
        "preprocessing": recipe.changed(size, crop, mean, std),
        "activation": activation,
        "copies": copies,
        "aggregate": aggregate,
        "precision": "bfloat16" if reduced else "float32",
    }


def _size(size: tuple[int, int] | None) -> str:
    return "x".join(map(str, dict.fromkeys(size or ())))
