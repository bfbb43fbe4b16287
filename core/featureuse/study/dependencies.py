"""What in a study rests on a table, a feature or a model, to be said before that is removed."""

from collections.abc import Collection
from contextlib import suppress

from featureuse._base.errors import InputError, counted
from featureuse.data.names import Names
from featureuse.features.formula import Parsed
from featureuse.storage.settings import Feature, Settings
from featureuse.study.dataset import Dataset, load_dataset
from featureuse.study.naming import names_in


def _sources(feature: Feature) -> list[str]:
    if feature.scorer is None:
        return [feature.name]
    with suppress(InputError):
        return Parsed(str(feature.options["formula"])).columns if "formula" in feature.options else []
    return []


def circle(settings: Settings, feature: Feature) -> list[str]:
    """The formulas by which this one would come to rest on itself, if it were saved."""
    sources = {other.name: _sources(other) for other in [*settings.features, feature] if other.scorer}
    paths, seen = [[feature.name]], set[str]()
    while paths:
        path = paths.pop()
        for name in sources.get(path[-1], []):
            if name == feature.name:
                return path
            paths += [] if name in seen else [[*path, name]]
            seen.add(name)
    return []


def resting_on(settings: Settings, names: Names, columns: Collection[str]) -> list[str]:
    """In words, all that needs these columns, directly or through a formula."""
    lost = set(columns)
    features: list[str] = []
    while more := [
        feature.name for feature in settings.features if feature.name not in features and lost & set(_sources(feature))
    ]:
        features += more
        lost |= set(more)
    return [
        *(["the true label"] if lost & set(settings.data.label) else []),
        *([f"the {names.nouns.group} id"] if settings.data.group in lost else []),
        *(
            f"the model “{model.name}”"
            for model in settings.models
            if model.trained_on.column in lost
            or (model.scores and not model.scores.table and lost & set(model.scores.columns.values()))
        ),
        *(f"the feature “{names.feature(name)}”" for name in features),
        *(f"the filter {condition}" for condition in settings.audit.filters if condition.column in lost),
        *(f"the adjustment for “{names.feature(name)}”" for name in settings.audit.adjust_for if name in lost),
        *(f"the subgroups by “{names.feature(name)}”" for name in settings.use.by or [] if name in lost),
        *dict.fromkeys(
            f"an analysis of “{analysis.model}”"
            for analysis in settings.analyses
            if analysis.options.get("feature") in lost
        ),
    ]


def _waiting(parts: list[str]) -> str:
    return f"These are kept, and will wait for it: {', '.join(parts)}." if parts else "Nothing else rests on it."


def of_removing_table(dataset: Dataset, settings: Settings, path: str) -> str:
    data = settings.data
    rest = data.model_copy(update={"tables": [table for table in data.tables if table.path != path]})
    if not rest.tables:
        return "The label, the models and the features are kept, and will wait for a table."
    try:
        before, after = dataset.joined, load_dataset(dataset.study, rest).joined
    except InputError:
        return "What rests on its columns is kept, and will wait for them."
    lost = {*before.frame, *before.aliases} - {*after.frame, *after.aliases}
    return _waiting(resting_on(settings, names_in(dataset, settings), lost))


def of_removing_feature(settings: Settings, names: Names, name: str) -> str:
    waiting = _waiting(resting_on(settings, names, [name]))
    options = settings.feature(name).options
    marks = sum(len(options.get(key, ())) for key in ("positives", "negatives", "answers"))
    return f"Your {counted(marks, 'mark goes', 'marks go')} with it. {waiting}" if marks else waiting


def of_removing_model(settings: Settings, names: Names, name: str) -> str:
    ensembles = [
        f"the model “{model.name}”" for model in settings.models if model.ensemble and name in model.ensemble.members
    ]
    analyses = sum(analysis.model == name for analysis in settings.analyses)
    going = f"Its {counted(analyses, 'analysis goes', 'analyses go')} with it. " if analyses else ""
    return going + _waiting([*ensembles, *resting_on(settings, names, settings.model(name).columns)])
