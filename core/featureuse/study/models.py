"""Adding models to a study, and loading them."""

import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.files import replacing, value_hash
from featureuse.data import proposals
from featureuse.data.scores import Score
from featureuse.data.tables import Table
from featureuse.models import trust
from featureuse.models.formats import code_files
from featureuse.models.spec import Aggregate, NetworkSpec, class_names
from featureuse.study import hashes
from featureuse.study.columns import located, model_files, score_columns, training_rows
from featureuse.study.dataset import Dataset
from featureuse.study.folder import StudyFolder
from featureuse.study.renames import follow_renames
from featureuse.study.settings import (
    Analysis,
    Ensemble,
    Model,
    NetworkFile,
    ScoreColumns,
    Settings,
    TableFile,
    free_name,
)

if TYPE_CHECKING:
    from featureuse.models.network import Network
    from featureuse.models.spec import Proposal


class ProposedModel(BaseModel):
    """One that an analysis made, and that is not in the study until it is added."""

    model: Model
    comparison: dict[str, str] | None = None  # the options for setting it beside its original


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


def network_file(
    study: StudyFolder, spec: NetworkSpec, classes: list[str], downloaded_as: str | None = None
) -> NetworkFile:
    """Loads the network once, so that a mistake is refused now. A download is copied, so that the study is whole."""
    from featureuse.models.network import load

    network = load(spec)
    fields = dict(network.settled()) | {"classes": class_names(classes, network.outputs)}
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


def load_network(study: StudyFolder, model: Model) -> "Network":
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


def as_safetensors(study: StudyFolder, model: Model) -> bytes:
    """All of its weights, under the names that its architecture has without FeatureUse."""
    from safetensors.torch import save

    from featureuse.models.described import metadata
    from featureuse.models.weights import plain_state

    assert model.network
    return save(plain_state(load_network(study, model).body), metadata(model.network, model.classes))


def loaded(study: StudyFolder, model: Model) -> "Network":
    """The same object while its files and settings stay as they are."""
    stamps = tuple(model_files(study, model.network)["stamp"]) if model.network else ()
    return _loaded(study, model.model_dump_json(include={"name", "network", "scores", "ensemble"}), stamps)


@lru_cache(maxsize=4)
def _loaded(study: StudyFolder, model: str, stamps: tuple[str, ...]) -> "Network":
    from featureuse.models.devices import pick

    return load_network(study, Model.model_validate_json(model)).to(pick("auto"))


def trust_all(study: StudyFolder) -> None:
    for network in (model.network for model in study.settings().models if model.network):
        for file in code_files(network):
            trust.grant(study.path(file))


def architecture_names() -> list[str]:
    from featureuse.models.architectures import names

    return names()


def require_usable(dataset: Dataset, model: Model) -> None:
    training_rows(dataset, model)
    if model.scores:
        score_columns(dataset, model, model.scores)


def put_model(study: StudyFolder, model: Model, replacing: str | None = None) -> None:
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
        for old in (one for one in settings.models if one.name == replacing != model.name):
            follow_renames(
                settings, {column: Score(model.name, Score.of(column).target).column for column in old.columns}
            )
        settings.models = others if model in others else [*others, model]


def add_proposed(study: StudyFolder, proposed: ProposedModel) -> Model:
    """Under a name that is still free. Adding it again changes nothing."""
    model, comparison, present = proposed.model, proposed.comparison, study.settings().models
    if same := next((one for one in present if one.network == model.network), None):
        return same
    model = model.model_copy(update={"name": free_name(model.name, {other.name for other in present})})
    with study.editing() as settings:
        put_model(study, model)
        if comparison:
            settings.analyses = [*settings.analyses, Analysis(kind="comparison", model=model.name, options=comparison)]
    return model


def remove_model(study: StudyFolder, name: str) -> None:
    with study.editing() as settings:
        settings.models = [one for one in settings.models if one.name != name]
        settings.analyses = [one for one in settings.analyses if one.model != name]


def name_of(source: str) -> str:
    """For a model from this file, folder or published name."""
    path = Path(source.replace(":", " "))
    return path.parent.name if path.name == "config.json" else path.stem if Path(source).is_file() else path.name


def label_guesses(dataset: Dataset) -> list[list[str]]:
    """What a network's classes may be, in the order that training tools give them."""
    return [list(dataset.labels.names), dataset.data.label]


def ensemble_of(settings: Settings, members: Sequence[str], aggregate: Aggregate) -> Ensemble:
    known = {model.name: model for model in settings.models if not model.ensemble}
    for name in set(members) - known.keys():
        raise unknown("model", name, known)
    if len(members) < 2:
        raise InputError("Choose at least two members.")
    classes = [name for name in known[members[0]].classes if all(name in known[other].classes for other in members)]
    if not classes:
        raise InputError("These models have no class in common. Give the same class the same name in each.")
    return Ensemble(members=list(members), classes=classes, aggregate=aggregate)


def score_source(
    dataset: Dataset, columns: Sequence[str], classes: Sequence[str], file: TableFile | None
) -> ScoreColumns:
    """Without `classes`, each column is the score of the label that it is named after."""
    classes = classes or [class_of(dataset, column) for column in columns]
    if len(classes) != len(columns):
        raise InputError(f"There are {len(classes)} classes for the columns {listing(columns)}. Name one for each.")
    if repeated := [name for name, count in Counter(classes).items() if count > 1]:
        raise InputError(f"Two columns are scores for '{repeated[0]}'. Add each model's columns as a model of its own.")
    if not columns or (file and file.id is None):
        raise InputError("Choose the id column and at least one score column.")
    return ScoreColumns(columns=dict(zip(classes, columns, strict=True)), table=file)


def class_of(dataset: Dataset, column: str) -> str:
    return proposals.matching_label(column, dataset.labels.findings) or Score.of(column).target


def propose_scores(dataset: Dataset, table: Table | None) -> tuple[str | None, list[str]]:
    """The id and the score columns of a model's own table, or the score columns of the data."""
    frame = dataset.frame if table is None else table.frame
    name = None if table is None else proposals.propose_id(frame, dataset.joined.ids)[0]
    return name, proposals.score_columns(frame, dataset.labels.findings)


def score_sets(dataset: Dataset, columns: Sequence[str]) -> dict[str, list[str]]:
    """Columns such as `old:mel` and `new:mel`, by the model that they are named after. Empty if no class repeats."""
    classes, sets = [class_of(dataset, column) for column in columns], dict[str, list[str]]()
    for column, name in zip(columns, classes, strict=True) if len(set(classes)) < len(classes) else ():
        rest = re.sub(re.escape(name) + r"(?![^\W_])", "", column, count=1, flags=re.IGNORECASE)
        sets.setdefault(rest.replace(":", " ").strip(" _-.()") or "model", []).append(column)
    return sets


def weights_beside(dataset: Dataset) -> Path | None:
    """The one model file in the folder of the first table, if there is just one."""
    table = dataset.study.path(dataset.data.tables[0].path)
    files = (table if table.is_dir() else table.parent).glob("*")
    found = [file for file in files if file.suffix in (".safetensors", ".pt", ".pth", ".ckpt", ".onnx")]
    return found[0] if len(found) == 1 else None


def set_conclusion(study: StudyFolder, name: str, text: str) -> None:
    with study.editing() as settings:
        for model in (model for model in settings.models if model.name == name):
            model.conclusion = text.strip() or None


def set_tags(study: StudyFolder, tags: Mapping[str, Mapping[str, str]]) -> None:
    with study.editing() as settings:
        for model in (model for model in settings.models if model.name in tags):
            model.tags = {name: value.strip() for name, value in tags[model.name].items() if value.strip()}
