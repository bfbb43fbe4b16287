"""Adding, changing and removing features."""

import json
from collections.abc import Collection, Mapping

from featureuse._base.errors import InputError, listing
from featureuse._base.files import value_hash
from featureuse.data.kinds import split_kind
from featureuse.data.modalities import ANY, MODALITIES
from featureuse.data.names import joined
from featureuse.features.ratings import read_ratings
from featureuse.features.recipe import Recipe
from featureuse.features.scorers import DEFINABLE, SCORERS, Role, Scorer, scorer_named
from featureuse.storage.folder import StudyFolder
from featureuse.storage.renames import follow_renames
from featureuse.storage.settings import Feature, Settings, free_name
from featureuse.study.dataset import Dataset, load_dataset
from featureuse.study.dependencies import circle
from featureuse.study.snapshot import snapshot


def add_feature(study: StudyFolder, feature: Feature, replacing: str | None = None) -> None:
    """One whose column cannot be worked out is refused."""
    state = snapshot(study)
    feature = defined(state.dataset, feature)
    if path := circle(state.settings, feature):
        through = f", through {listing(path[1:])}" if path[1:] else ""
        raise InputError(f"The formula of '{feature.name}' depends on itself{through}. Remove that reference.")
    same = (other for other in state.settings.features if (other.name, other.scorer) == (replacing, feature.scorer))
    before = next(same, None)
    earlier = before.options if before else None
    if before and feature.role is None and before.proposed_role == "unwanted" != feature.proposed_role:
        feature = feature.model_copy(update={"role": "unwanted"})  # the old name proposed it
    if earlier and "answers" in earlier:
        feature.options.setdefault("answers", earlier["answers"])
    if feature.scorer == "examples" and (earlier is None or earlier.get("reading") == "presence"):
        feature.options.setdefault("reading", "presence")
    if feature.scorer not in ("examples", None):  # examples may still be to mark
        state.feature_columns.of(feature)
    put_feature(study, feature, replacing)


def tick_features(study: StudyFolder, features: list[Feature]) -> None:
    """Columns and built-in scorers, with what they had when they were unticked. A folder may be chosen later."""
    with study.editing() as settings:
        dataset, present = load_dataset(study, settings.data), {feature.name for feature in settings.features}
        earlier = {(feature.name, feature.scorer): feature for feature in settings.unticked}
        for feature in (feature for feature in features if feature.name not in present):
            put_feature(study, defined(dataset, earlier.pop((feature.name, feature.scorer), feature)))
        settings.unticked = list(earlier.values())


def defined(dataset: Dataset, feature: Feature) -> Feature:
    """As it is saved. Raises `InputError` where its settings make no sense, or it does not fit the images."""
    options = json.loads(json.dumps(feature.options))
    if feature.kind:
        split_kind(feature.kind)
    if feature.scorer is None:
        if options:
            raise InputError(
                f"'{feature.name}' is a column, and takes no {listing(options)}. To define a feature, name its scorer."
            )
        return feature
    if feature.scorer == "rating":
        options.setdefault("file", _ratings_file(dataset.study, feature.name, options.get("levels", ())))
    scorer = scorer_named(feature.scorer)
    needs_mask = feature.scorer in DEFINABLE and Recipe.checked(scorer, options, True).uses_mask
    if dataset.modality and (reason := misfit(dataset, scorer, needs_mask)):
        raise InputError(reason)
    return feature.model_copy(update={"options": options})


def scorer_feature(dataset: Dataset, scorer: str) -> Feature:
    name = f"{scorer}_measured" if scorer in dataset.frame else scorer
    name = free_name(name, {feature.name for feature in dataset.study.settings().features})
    return Feature(name=name, scorer=scorer, role="control" if SCORERS[scorer].role == "control" else None)


def misfit(dataset: Dataset, scorer: Scorer, needs_mask: bool = False) -> str | None:
    """Why it cannot be measured in the study's kind of images. Until that is known, they count as any images."""
    modality = dataset.modality or ANY
    if scorer.specialised and scorer.name not in modality.scorers:
        cause, fitting = "is made for {}", [other for other in MODALITIES.values() if scorer.name in other.scorers]
    elif (needs_mask or "mask" in scorer.needs) and not dataset.has_outlines:
        cause = "needs masks, since outlines are found only in {}"
        fitting = [other for other in MODALITIES.values() if other.finds_outlines]
    else:
        return None
    cause = cause.format(joined([other.title.lower() for other in fitting]))
    return (
        f"“{modality.nouns.fill(scorer.title)}” {cause}, and this study has {modality.title.lower()}. Choose "
        "another feature or, if these images are of another kind, set the study's modality."
    )


def set_roles(study: StudyFolder, roles: Mapping[str, Role]) -> None:
    with study.editing() as settings:
        for feature in settings.features:
            feature.role = roles.get(feature.name, feature.role)


def remove_features(study: StudyFolder, names: Collection[str]) -> None:
    """What rests on them stays, and waits for them."""
    with study.editing() as settings:
        ticked = [feature for feature in settings.features if feature.name in names and feature.scorer not in DEFINABLE]
        set_up = [feature for feature in ticked if feature.options or feature.role or feature.kind]
        settings.features = [feature for feature in settings.features if feature.name not in names]
        settings.unticked = [*(feature for feature in settings.unticked if feature.name not in names), *set_up]


def put_feature(study: StudyFolder, feature: Feature, replacing: str | None = None) -> None:
    with study.editing() as settings:
        columns = load_dataset(study, settings.data).frame if feature.scorer else []
        taken = {*columns, *(other.name for other in settings.features)}
        if not feature.name:
            raise InputError("Give the feature a name.")
        if feature.name != replacing and feature.name in taken:
            raise InputError(f"There is already a column or a feature named '{feature.name}'. Choose another name.")
        features = [feature if other.name == replacing else other for other in settings.features]
        settings.features = features if feature in features else [*features, feature]
        if replacing and replacing != feature.name:
            follow_renames(settings, {replacing: feature.name})


def found_feature(settings: Settings, feature: Feature) -> Feature | None:
    """The study's copy of one that an analysis proposed, though it may have been renamed and corrected since."""

    def identity(candidate: Feature) -> object:
        return candidate.scorer, candidate.options.get("found") or candidate.options

    return next((other for other in settings.features if identity(other) == identity(feature)), None)


def add_found_feature(study: StudyFolder, feature: Feature) -> str:
    """Returns its name, which is made unique. Adding it again changes nothing."""
    present = study.settings().features
    if same := found_feature(study.settings(), feature):
        return same.name
    name = free_name(feature.name, {other.name for other in present})
    put_feature(study, feature.model_copy(update={"name": name}))
    return name


def read_as_presence(study: StudyFolder, name: str) -> None:
    with study.editing() as settings:
        settings.feature(name).options["reading"] = "presence"


def mark_examples(study: StudyFolder, name: str, marks: Mapping[str, bool | None], *, check: bool = False) -> None:
    """Whether each image shows the concept. None takes a mark back. `check` says that they were drawn at random."""
    with study.editing() as settings:
        for options in (feature.options for feature in settings.features if feature.name == name):
            for key, side in (("positives", True), ("negatives", False)):
                kept = [image for image in options.get(key, []) if image not in marks]
                options[key] = kept + [image for image, mark in marks.items() if mark is side]
            if check:
                options["checked"] = list(dict.fromkeys([*options.get("checked", []), *marks]))


def rate(study: StudyFolder, name: str, levels: Mapping[str, str | None]) -> None:
    """None takes a rating back."""
    with study.editing() as settings:
        options = settings.feature(name).options
        options["answers"] = options.get("answers", {}) | {image: level or "" for image, level in levels.items()}


def _ratings_file(study: StudyFolder, name: str, levels: Collection[str]) -> str:
    """Where earlier releases kept the answers of a rating with this name and these levels."""
    by_name = f"files/ratings/{value_hash(name)[:12]}.json"  # as release 4dd9fc7 named it
    if set(read_ratings(study.path(by_name)).values()) & set(levels):
        return by_name
    return f"files/ratings/{value_hash(name, sorted(map(str, levels)))[:12]}.json"
