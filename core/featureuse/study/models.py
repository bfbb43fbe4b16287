"""Adding models to a study, and loading them."""

import shutil
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from featureuse._base.errors import InputError
from featureuse._base.files import replacing, value_hash
from featureuse.data import proposals
from featureuse.data.tables import Table
from featureuse.models.spec import NetworkSpec, class_names
from featureuse.study import hashes
from featureuse.study.columns import located, model_files
from featureuse.study.dataset import Dataset
from featureuse.study.folder import Study
from featureuse.study.settings import Analysis, Model, NetworkFile

if TYPE_CHECKING:
    from featureuse.models.network import Network, Proposal


def propose_network(model: str, architecture: str | None) -> "Proposal":
    return _proposal(model, architecture, Path(model).is_file() and hashes.stamp(Path(model)))


@lru_cache(maxsize=8)
def _proposal(model: str, architecture: str | None, stamp: object) -> "Proposal":
    from featureuse.models.network import propose

    return propose(model, architecture)


def needs_architecture(model: str) -> bool:
    """Whether it is a file of weights alone."""
    path = Path(model)
    return path.is_file() and path.name != "config.json" and _format(path, hashes.stamp(path)) == "state_dict"


@lru_cache(maxsize=8)
def _format(path: Path, stamp: str) -> str:
    from featureuse.models.weights import format_of

    return format_of(path)


def network_file(study: Study, spec: NetworkSpec, classes: list[str], downloaded_as: str | None = None) -> NetworkFile:
    """Loads the network once, so that a mistake is refused now. A download is copied, so that the study is whole."""
    from featureuse.models.network import load

    network = load(spec)
    activation = "none" if network.gives_probabilities else spec.activation
    fields = dict(spec) | {"classes": class_names(classes, network.outputs), "activation": activation}
    if downloaded_as:
        folder = (
            study.folder
            / "files"
            / "models"
            / f"{Path(downloaded_as.replace(':', '/')).name}-{value_hash(spec.weights)[:6]}"
        )
        for file in spec.contents():
            with replacing(folder / file.name) as temporary:
                shutil.copyfile(file, temporary)
        fields["weights"] = str(folder)
    return NetworkFile(**fields).with_paths(lambda file: study.stored(Path(file)))


def load_network(study: Study, model: Model) -> "Network":
    """With whatever the study has done to it."""
    from featureuse.models.architectures import load_into
    from featureuse.models.network import load
    from featureuse.models.weights import read_weights

    if model.network is None:
        raise InputError(f"'{model.name}' is only scores here. This needs the model's own file.")
    file = located(study, model.network)
    network = load(file)
    class_names(model.classes, network.outputs)
    if file.retrained:
        load_into(network.body, network.body.state_dict() | read_weights(Path(file.retrained)))
        network.spec = file.model_copy(update={"weights": ""})  # a cluster must get these weights, not load the old
    if removal := file.removed:
        from featureuse.explain.drsa import without

        return without(network, removal.layer, removal.output, read_weights(Path(removal.file))["block"], removal.usual)
    return network


def as_safetensors(study: Study, model: Model) -> bytes:
    """All of its weights, under the names that its architecture has without FeatureUse."""
    from safetensors.torch import save

    from featureuse.training.trainer import plain_state

    return save(plain_state(load_network(study, model).body), {"format": "pt"})


def loaded(study: Study, model: Model) -> "Network":
    """The same object while its files and settings stay as they are."""
    stamps = tuple(model_files(study, model.network)["stamp"]) if model.network else ()
    return _loaded(study, model.model_dump_json(include={"name", "network", "scores", "ensemble"}), stamps)


@lru_cache(maxsize=4)
def _loaded(study: Study, model: str, stamps: tuple[str, ...]) -> "Network":
    return load_network(study, Model.model_validate_json(model))


def architecture_names() -> list[str]:
    from featureuse.models.architectures import names

    return names()


def put_model(study: Study, model: Model, replacing: str | None = None) -> None:
    with study.editing() as settings:
        if model.name != replacing and any(one.name == model.name for one in settings.models):
            raise InputError(f"There is already a model named '{model.name}'. Give this one another name.")
        others = [model if one.name == replacing else one for one in settings.models]
        for ensemble in (one.ensemble for one in others if one.ensemble):
            ensemble.members = [model.name if name == replacing else name for name in ensemble.members]
        for child in (one for one in others if replacing and one.derived_from == replacing):
            child.derived_from = model.name
        for analysis in (one for one in settings.analyses if replacing and one.model == replacing):
            analysis.model = model.name
        settings.models = others if model in others else [*others, model]


def add_derived(study: Study, model: Model, comparison: dict[str, str] | None = None) -> Model:
    """Under a name that is still free. `comparison` holds the options for setting it beside its original."""
    present = study.settings().models
    if same := next((one for one in present if one.network == model.network), None):
        return same
    taken = {one.name for one in present}
    names = (f"{model.name} ({number})" if number > 1 else model.name for number in count(1))
    model = model.model_copy(update={"name": next(name for name in names if name not in taken)})
    put_model(study, model)
    if comparison:
        with study.editing() as settings:
            settings.analyses = [*settings.analyses, Analysis(kind="comparison", model=model.name, options=comparison)]
    return model


def remove_model(study: Study, name: str) -> None:
    with study.editing() as settings:
        settings.models = [one for one in settings.models if one.name != name]
        settings.analyses = [one for one in settings.analyses if one.model != name]


def propose_scores(dataset: Dataset, table: Table | None) -> tuple[str | None, list[str]]:
    """The id and the score columns of a model's own table, or the score columns of the data."""
    frame = dataset.frame if table is None else table.frame
    name = None if table is None else proposals.propose_id(frame, dataset.joined.ids)[0]
    return name, proposals.score_columns(frame, dataset.labels.findings)
