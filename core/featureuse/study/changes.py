"""Changes to a study that come with proposals: adding data or a feature."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from featureuse._base.errors import InputError, checked, listing, unknown
from featureuse._base.files import value_hash, write_bytes
from featureuse.data import dicom, folders, proposals
from featureuse.data.cells import as_text
from featureuse.data.edits import ColumnEdit
from featureuse.data.export import csv_bytes
from featureuse.data.filters import Filter
from featureuse.data.kinds import read_column, split_kind
from featureuse.data.layouts import recognise
from featureuse.data.modalities import ANY, MODALITIES
from featureuse.data.names import joined
from featureuse.data.tables import TABLE_SUFFIXES, read_table
from featureuse.features.ratings import read_ratings
from featureuse.features.scorers import DEFINABLE, SCORERS, Role, Scorer
from featureuse.study.dataset import Dataset, load_dataset, table_of
from featureuse.study.folder import StudyFolder
from featureuse.study.renames import follow_renames
from featureuse.study.settings import Audit, Data, Feature, Settings, TableFile, free_name
from featureuse.study.snapshot import Snapshot
from featureuse.usage.question import Rules


def configure(study: StudyFolder, **values: Any) -> None:
    """Set keys of the study, of its [data] and of its [audit]."""
    for key in {"label", "adjust_for", "tests", "filters"} & values.keys():
        values[key] = [values[key]] if isinstance(values[key], str) else values[key]
    if values.get("filters"):
        values["filters"] = [Filter.parse(text) if isinstance(text, str) else text for text in values["filters"]]
    if masks := values.get("masks"):
        folders.find_images(study.path(masks), "masks")
    with study.editing() as settings:
        if images := values.get("images"):
            set_images(study, study.path(images))
        sections: dict[str, Any] = dict.fromkeys(["name", "seed", "decision"], settings)
        sections |= dict.fromkeys(Data.model_fields, settings.data) | dict.fromkeys(Audit.model_fields, settings.audit)
        if settings.data.label and values.get("label", settings.data.label) != settings.data.label:
            settings.data.blank_labels = settings.data.uncertain_labels = None  # they were said of the old label
        for key, value in values.items():
            if key not in sections:
                raise unknown("setting", key, sections)
            section = sections[key]
            setattr(section, key, getattr(checked(type(section), dict(section) | {key: value}, "The settings"), key))
        classes = {name for model in settings.models for name in model.classes}
        for name in settings.decision.classes if values.get("decision") and settings.decision else []:
            if name not in classes:
                raise unknown("class", name, sorted(classes))
        audit = settings.audit
        Rules.checked(audit.tests, audit.rule, audit.alpha, audit.correction, settings.seed)
        for name in [*values.get("label", []), *filter(None, [values.get("group")])]:
            load_dataset(study, settings.data).joined.resolve(name)


def add_data(study: StudyFolder, path: Path, id_column: str | None = None) -> None:
    """A table or a data set. One that the study has already stays as it is."""
    if not any(file.path == study.stored(path) for file in study.settings().data.tables):
        is_table = path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir()
        add_table(study, path) if is_table else add_data_set(study, path)
    if id_column:
        set_id(study, study.stored(path), id_column)


def set_id(study: StudyFolder, path: str, column: str | None) -> None:
    with study.editing() as settings:
        for file in (file for file in settings.data.tables if file.path == path):
            if column is not None and column not in (frame := table_of(study, file).frame):
                raise unknown("column", column, frame.columns)
            file.id = column


def add_table(study: StudyFolder, path: Path, header: bool | None = None) -> None:
    """Propose its id and, while there are none, the label and the group."""
    new = TableFile(path=study.stored(path), header=header)
    frame = table_of(study, new).frame
    with study.editing() as settings:
        data = settings.data
        if any(file.path == new.path for file in data.tables):
            raise InputError(f"'{path.name}' is already one of the tables.")
        data.tables = [*data.tables, new]
        if len(data.tables) <= 2:
            proposed = proposals.propose_ids([table_of(study, file).frame for file in data.tables])
            for file, name in zip(data.tables, proposed, strict=True):
                file.id = name or file.id
        else:
            new.id = proposals.propose_id(frame, table_of(study, data.tables[0]).frame.get(data.tables[0].id))[0]
        if not data.images and len(data.tables) == 1:
            _propose_images(study, data, path.parent)
        with suppress(InputError):  # the page shows why the tables do not join
            _propose_columns(load_dataset(study, data), data)


def _propose_images(study: StudyFolder, data: Data, base: Path) -> None:
    """Where a column holds the paths of files that exist."""
    frame = table_of(study, data.tables[0]).frame
    for name in proposals.id_columns(frame):
        if folder := folders.folder_of_paths(frame[name], base):
            data.images, data.image_column = study.stored(folder), None if name == data.tables[0].id else name
            return


def _propose_columns(dataset: Dataset, data: Data) -> None:
    if dataset.image_files is not None and dataset.image_files["header"].notna().any():
        _propose_patients(dataset, data)
    had_label = bool(data.label) and all(map(dataset.has, data.label))
    data.label = data.label if had_label else proposals.propose_label(dataset.frame) or data.label
    if data.label and not had_label:
        data.group = data.group or next(iter(group_candidates(load_dataset(dataset.study, data))), None)


def group_candidates(dataset: Dataset) -> list[str]:
    return proposals.group_columns(dataset.frame, dataset.labels.codes, dataset.data.label)


def remove_table(study: StudyFolder, path: str) -> None:
    """What was chosen from its columns stays, and waits for them."""
    with study.editing() as settings:
        settings.data.tables = [file for file in settings.data.tables if file.path != path]


def add_data_set(study: StudyFolder, root: Path) -> None:
    """A folder or an array file, with whatever it holds: labels, images and masks."""
    files = folders.find_images(root)
    layout = recognise(root)
    assert layout  # any folder may be one of classes
    tables = [file for file in root.glob("*") if file.suffix.lower() in TABLE_SUFFIXES and file.suffix != ".txt"]
    table = TableFile(path=study.stored(root), id="id", layout=layout.name)
    if layout.name in ("folders", "dicom"):
        table = _table_of_images(study, sorted(tables), files["id"]) or table
    frame = table_of(study, table).frame
    whole = table.layout in ("folders", "dicom", "arrays")
    images, masks = (root, None) if whole else folders.propose_folders(root, files, as_text(frame[table.id]))
    with study.editing() as settings:
        data = settings.data
        data.tables = [*data.tables, table]
        known = images is not None and data.images == study.stored(images)  # it is added again, and keeps all choices
        if not known:
            data.images, data.masks = (study.stored(one) if one else None for one in (images, masks))
        if table.layout and not (known and data.label):
            data.label = [name for name in frame if re.fullmatch(layout.label, name)]
            data.group = next((name for name in layout.group if name in frame), None)
        _propose_columns(load_dataset(study, data), data)


def _table_of_images(study: StudyFolder, tables: list[Path], ids: pd.Series) -> TableFile | None:
    """Of those that name these images, the one with a label, and then the one that names most."""
    ranked = []
    for path in tables:
        try:
            frame = read_table(path).frame
        except InputError:
            if len(tables) == 1:
                raise
            continue
        name, shared = proposals.propose_id(frame, ids)
        if shared:
            ranked.append(((bool(proposals.propose_label(frame)), shared), TableFile(path=study.stored(path), id=name)))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _propose_patients(dataset: Dataset, data: Data) -> None:
    """A table's own `patient_id` has the same name, and is as good. One id for everybody was put there to hide them."""
    with suppress(InputError):  # the page shows why the tables do not join
        if not data.group and dicom.PATIENT_ID in dataset.frame and dataset.frame[dicom.PATIENT_ID].nunique() > 1:
            data.group = dicom.PATIENT_ID


def set_images(study: StudyFolder, folder: Path) -> None:
    """Finds the column that names these images. With one table, that becomes its id."""
    found = folders.find_images(folder)
    with study.editing() as settings:
        data = settings.data
        data.images, data.image_column = study.stored(folder), None
        if len(data.tables) == 1:
            name, shared = proposals.propose_id(table_of(study, data.tables[0]).frame, found["id"])
            data.tables[0].id = name if shared else data.tables[0].id
        elif isinstance((dataset := load_dataset(study, data)).found["image"], InputError):
            name, shared = proposals.propose_id(dataset.frame, found["id"])
            data.image_column = name if shared else None
        if found["header"].notna().any():
            _propose_patients(load_dataset(study, data), data)


def edit_column(study: StudyFolder, name: str, edit: ColumnEdit) -> None:
    with study.editing() as settings:
        values = edit.applied(load_dataset(study, settings.data).unedited.frame[name])
        read_column(values, edit.kind)
        others = {column: one for column, one in settings.data.columns.items() if column != name}
        settings.data.columns = others if edit == ColumnEdit() else {**others, name: edit}
        for feature in (one for one in settings.features if one.name == name):
            feature.kind = None


def scorer_feature(dataset: Dataset, scorer: str) -> Feature:
    name = f"{scorer}_measured" if scorer in dataset.frame else scorer
    name = free_name(name, {feature.name for feature in dataset.study.settings().features})
    return Feature(name=name, scorer=scorer, role="control" if SCORERS[scorer].role == "control" else None)


def feature_named(
    state: Snapshot, name: str, scorer: str | None, role: Role | None, kind: str | None, options: dict[str, Any]
) -> Feature:
    """Without a scorer, the name is that of a column or of a built-in scorer."""
    if scorer is None and name not in state.dataset.frame:
        if name not in SCORERS:
            raise unknown("column or scorer", name, [*state.dataset.frame, *SCORERS])
        scorer = name
    if scorer in SCORERS and state.dataset.modality and (reason := misfit(state.dataset, SCORERS[str(scorer)])):
        raise InputError(reason)
    if scorer == "rating":
        options = {"file": ratings_file(state.study, name, options.get("levels", ()))} | options
    fields = {"name": name, "scorer": scorer, "role": role, "kind": kind, "options": json.loads(json.dumps(options))}
    feature = checked(Feature, fields, "The feature's settings")
    if kind:
        split_kind(kind)
    if scorer not in ("examples", None):  # examples may still be to mark
        state.feature_columns.of(feature)
    elif options and not scorer:
        raise InputError(
            f"'{name}' is a column, and takes no {listing(options)}. To define a feature, name its scorer."
        )
    return feature


def add_features(study: StudyFolder, features: list[Feature]) -> None:
    with study.editing() as settings:
        present = {feature.name for feature in settings.features}
        earlier = {(feature.name, feature.scorer): feature for feature in settings.unticked}
        new = [earlier.pop((one.name, one.scorer), one) for one in features if one.name not in present]
        settings.features, settings.unticked = [*settings.features, *new], list(earlier.values())


def set_roles(study: StudyFolder, roles: Mapping[str, Role]) -> None:
    with study.editing() as settings:
        for feature in settings.features:
            feature.role = roles.get(feature.name, feature.role)


def remove_features(study: StudyFolder, names: Collection[str]) -> None:
    """What rests on them stays, and waits for them."""
    with study.editing() as settings:
        gone = [one for one in settings.features if one.name in names]
        settings.features = [one for one in settings.features if one.name not in names]
        set_up = [one for one in gone if one.scorer not in DEFINABLE and (one.options or one.role or one.kind)]
        settings.unticked = [*(one for one in settings.unticked if one.name not in names), *set_up]


def put_feature(study: StudyFolder, feature: Feature, replacing: str | None = None) -> None:
    with study.editing() as settings:
        taken = {*load_dataset(study, settings.data).frame, *(one.name for one in settings.features)}
        if not feature.name:
            raise InputError("Give the feature a name.")
        if feature.name != replacing and feature.name in taken:
            raise InputError(f"There is already a column or a feature named '{feature.name}'. Choose another name.")
        features = [feature if one.name == replacing else one for one in settings.features]
        settings.features = features if feature in features else [*features, feature]
        if replacing and replacing != feature.name:
            follow_renames(settings, {replacing: feature.name})


def found_feature(settings: Settings, feature: Feature) -> Feature | None:
    """The study's copy of one that an analysis proposed, though it may have been renamed and corrected since."""

    def identity(one: Feature) -> object:
        return one.scorer, one.options.get("found") or one.options

    return next((other for other in settings.features if identity(other) == identity(feature)), None)


def set_groups(study: StudyFolder, groups: pd.DataFrame) -> None:
    """From a table of each id and its group."""
    path = study.keep("groups.csv", csv_bytes(groups))
    with study.editing():
        add_data(study, path, groups.columns[0])
        configure(study, group=groups.columns[1])


def add_found_feature(study: StudyFolder, feature: Feature) -> str:
    """Returns its name, which is made unique. Adding it again changes nothing."""
    present = study.settings().features
    if same := found_feature(study.settings(), feature):
        return same.name
    name = free_name(feature.name, {other.name for other in present})
    put_feature(study, feature.model_copy(update={"name": name}))
    return name


def mark_examples(study: StudyFolder, name: str, marks: Mapping[str, bool | None]) -> None:
    """Whether each image shows the concept. None takes a mark back."""
    with study.editing() as settings:
        for options in (one.options for one in settings.features if one.name == name):
            for key, side in (("positives", True), ("negatives", False)):
                kept = [one for one in options.get(key, []) if one not in marks]
                options[key] = kept + [one for one, mark in marks.items() if mark is side]


def rate(study: StudyFolder, file: str, levels: Mapping[str, str | None]) -> None:
    """None takes a rating back."""
    with study.editing():  # for its lock
        ratings = {**read_ratings(study.path(file)), **levels}
        kept = {name: level for name, level in ratings.items() if level is not None}
        write_bytes(study.path(file), json.dumps(kept, indent=1).encode())


def ratings_file(study: StudyFolder, name: str, levels: Collection[str]) -> str:
    """It outlives its feature, so that one added again with this name and these answers has its ratings back."""
    by_name = f"files/ratings/{value_hash(name)[:12]}.json"  # as release 4dd9fc7 named it
    if set(read_ratings(study.path(by_name)).values()) & set(levels):
        return by_name
    return f"files/ratings/{value_hash(name, sorted(map(str, levels)))[:12]}.json"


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
        f"'{scorer.name}' {cause}, and this study has {modality.title.lower()}. Choose another feature or, if these "
        "images are of another kind, set the study's modality."
    )
