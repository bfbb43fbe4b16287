"""Adding, changing and removing models."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from featureuse._base.errors import InputError, checked, listing, unknown
from featureuse._base.files import replacing, value_hash
from featureuse.data.scores import Score
from featureuse.models.spec import Aggregate, NetworkSpec, class_names
from featureuse.storage.folder import StudyFolder
from featureuse.storage.renames import follow_renames
from featureuse.storage.settings import (
    Analysis,
    Conclusion,
    Ensemble,
    Model,
    NetworkFile,
    ScoreColumns,
    Settings,
    TableFile,
    free_name,
)
from featureuse.study.columns import score_columns
from featureuse.study.dataset import Dataset, load_dataset
from featureuse.study.model_proposals import class_of
from featureuse.study.training_rows import training_rows

if TYPE_CHECKING:
    pass


class ProposedModel(BaseModel):
    """One that an analysis made, and that is not in the study until it is added."""

    model: Model
    comparison: dict[str, Any] | None = None  # the options for setting it beside its original
    thresholds: dict[str, float] = {}  # by the classes of each decision at which its original's was typed in


def add_model(study: StudyFolder, fields: Mapping[str, Any], replacing: str | None = None) -> None:
    """One whose training rows or scores cannot be found is refused."""
    model, dataset = checked(Model, fields, "The model's settings"), load_dataset(study, study.settings().data)
    training_rows(dataset, model)
    if model.scores:
        score_columns(dataset, model, model.scores)
    put_model(study, model, replacing)


def change_model(study: StudyFolder, old: Model, fields: Mapping[str, Any]) -> None:
    """What was done to its weights here stays, for as long as it has those weights."""
    changed = dict(old) | dict(fields)
    if old.network and (network := changed["network"]) and old.network.weights == network.weights:
        network.retrained, network.removed = old.network.retrained, old.network.removed
        changed["trained_on"].also = old.trained_on.also
    add_model(study, changed, old.name)


def network_file(study: StudyFolder, spec: NetworkSpec, classes: list[str], source: str | None = None) -> NetworkFile:
    """Loads the network once, so that a mistake is refused now. A `source` that is a published name is copied in."""
    from featureuse.models.network import load

    network = load(spec)
    fields = dict(network.settled()) | {"classes": class_names(classes, network.outputs)}
    if source and not Path(source).expanduser().exists():
        name = f"{Path(source.replace(':', '/')).name}-{value_hash(spec.weights)[:6]}"
        folder = study.folder / "files" / "models" / name
        for file in spec.contents():
            with replacing(folder / file.name) as temporary:
                shutil.copyfile(file, temporary)
        fields["weights"] = str(folder)
    return NetworkFile(**fields).with_paths(lambda file: study.stored(Path(file)))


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


def put_model(study: StudyFolder, model: Model, replacing: str | None = None) -> None:
    with study.editing() as settings:
        if model.name != replacing and any(other.name == model.name for other in settings.models):
            raise InputError(f"There is already a model named '{model.name}'. Give this one another name.")
        others = [model if other.name == replacing else other for other in settings.models]
        for ensemble in (other.ensemble for other in others if other.ensemble):
            ensemble.members = [model.name if name == replacing else name for name in ensemble.members]
        for child in (other for other in others if replacing and other.derived_from == replacing):
            child.derived_from = model.name
        for analysis in (analysis for analysis in settings.analyses if replacing and analysis.model == replacing):
            analysis.model = model.name
        for decision in (decision for decision in settings.decision if replacing in decision.thresholds):
            decision.thresholds[model.name] = decision.thresholds.pop(str(replacing))
        for old in (other for other in settings.models if other.name == replacing != model.name):
            follow_renames(
                settings, {column: Score(model.name, Score.of(column).target).column for column in old.columns}
            )
        settings.models = others if model in others else [*others, model]


def add_proposed(study: StudyFolder, proposed: ProposedModel) -> Model:
    """Under a name that is still free. Adding it again changes nothing."""
    model, comparison, present = proposed.model, proposed.comparison, study.settings().models
    if same := next((other for other in present if other.network == model.network), None):
        return same
    name = free_name(model.name, {other.name for other in present})
    model = model.model_copy(update={"name": name, "conclusion": None, "conclusions": {}})  # those were of its original
    with study.editing() as settings:
        put_model(study, model)
        for decision in settings.decision:
            if (threshold := proposed.thresholds.get(", ".join(decision.classes))) is not None:
                decision.thresholds[name] = threshold
        if comparison:
            settings.analyses = [*settings.analyses, Analysis(kind="comparison", model=model.name, options=comparison)]
    return model


def remove_model(study: StudyFolder, name: str) -> None:
    with study.editing() as settings:
        settings.models = [model for model in settings.models if model.name != name]
        settings.analyses = [analysis for analysis in settings.analyses if analysis.model != name]
        for decision in settings.decision:
            decision.thresholds.pop(name, None)


def set_conclusion(study: StudyFolder, name: str, condition: str, text: str, outcome: str | None) -> None:
    with study.editing() as settings:
        model = settings.model(name)
        model.conclusions.pop(condition, None)
        if text.strip():
            model.conclusions[condition] = Conclusion(text=text.strip(), outcome=outcome)


def set_tags(study: StudyFolder, tags: Mapping[str, Mapping[str, str]]) -> None:
    with study.editing() as settings:
        for model in (model for model in settings.models if model.name in tags):
            model.tags = {name: value.strip() for name, value in tags[model.name].items() if value.strip()}
