"""`featureuse.Study`: all that the dashboard does, from Python."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, checked, unknown
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import warn
from featureuse.analyses.confirming.stress_test import settled_for
from featureuse.analyses.discovering.scan import asked_by
from featureuse.analyses.options import PATHS
from featureuse.analyses.result import Result
from featureuse.answer.assembly import all_warnings, as_blocks
from featureuse.api import sources
from featureuse.api.assessing import AssessResult, of_study
from featureuse.api.auditing import AuditResult, public
from featureuse.api.saliency import SaliencyMaps
from featureuse.api.sources import FilePath
from featureuse.evaluation.scales import Scale
from featureuse.features.options import PATH_OPTIONS
from featureuse.features.scorers import SCORERS, Role
from featureuse.figures.blocks import as_lines
from featureuse.figures.pictures import as_seen
from featureuse.models.request import Channels, ModelRequest, Size
from featureuse.models.spec import Activation, Aggregate, PixelFormat, Precision
from featureuse.report.files import write_report
from featureuse.report.packing import Pack
from featureuse.runner.kinds import KINDS
from featureuse.runner.records import Record, at_once, put_analysis, records, subject_of
from featureuse.runner.run import compute, require_whole
from featureuse.storage import kept_tables
from featureuse.storage.copies import writable
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Analysis, Feature, Settings
from featureuse.study import saliency
from featureuse.study.changes.configuring import configure
from featureuse.study.changes.data import add_data, remove_table
from featureuse.study.changes.features import add_feature, add_found_feature, remove_features
from featureuse.study.changes.models import ProposedModel, add_model, add_proposed, remove_model
from featureuse.study.model_proposals import name_of
from featureuse.study.performance import performance_table
from featureuse.study.results import current_results
from featureuse.study.snapshot import Snapshot, snapshot


class Study:
    """A folder with data, models, features and their results. The dashboard opens the same folder.

    Every change is saved at once. Adding something under a name that is taken replaces it, so a notebook's cells can
    be run again.

    Args:
        path: The study's folder.
        create: Start a study there, unless it holds one.

    Example:
        >>> study = featureuse.Study("demo")
        >>> new = featureuse.Study("audit", create=True)
    """

    def __init__(self, path: FilePath, *, create: bool = False) -> None:
        folder = Path(path).expanduser().resolve()
        if create and not StudyFolder(folder).exists():
            StudyFolder.create(folder, Settings(name=folder.name))
        self._folder = StudyFolder.open(folder)

    @property
    def path(self) -> Path:
        """The study's folder."""
        return self._folder.folder

    @property
    def _state(self) -> Snapshot:
        return snapshot(self._folder)

    def __repr__(self) -> str:
        settings = self._folder.settings()
        parts = {
            "Tables": [table.path for table in settings.data.tables],
            "Label": settings.data.label,
            "Group": filter(None, [settings.data.group]),
            "Models": [model.name for model in settings.models],
            "Features": [feature.name for feature in settings.features],
            "Analyses": [record.title for record in records(self._state)],
        }
        lines = [f"{title}: {'; '.join(names) or 'none'}" for title, names in parts.items()]
        return "\n".join([f"Study '{settings.name}' in {self.path}", *lines])

    def add_data(
        self,
        source: FilePath | pd.DataFrame,
        *,
        id: str | None = None,
        label: str | Sequence[str] | None = None,
        group: str | None = None,
        images: FilePath | None = None,
        masks: FilePath | None = None,
        name: str = "data",
    ) -> None:
        """Add a table with a row per sample, or a whole data set. Several tables are joined on their ids.

        What is not given is proposed, as in the dashboard. Print the study to see it.

        Args:
            source: A CSV, Excel or Parquet file; a DataFrame; or a data set's folder.
            id: The column that names each row and its image.
            label: The true label: one column, or one per class or finding.
            group: The id of the lesion or patient, where one has several rows.
            images: The folder of images.
            masks: The folder of lesion masks.
            name: What a DataFrame is saved as.

        Example:
            >>> new.add_data("demo/files/metadata.csv", label="diagnosis", images="demo/files/images")
        """
        given = {"label": label, "group": group, "images": images, "masks": masks}
        path = sources.table_path(self._folder, source, name)
        with self._folder.editing() as settings:
            for file in settings.data.tables if isinstance(source, pd.DataFrame) else []:
                if kept_tables.is_version_of(file.path, name):
                    file.path = self._folder.stored(path)
            add_data(self._folder, path, id_column=id)
            self.configure(**{key: value for key, value in given.items() if value is not None})

    def add_model(
        self,
        model: Any = None,
        *,
        name: str | None = None,
        classes: Sequence[str] | None = None,
        trained_on: str | Mapping[str, Any] = "unknown",
        columns: Sequence[str] | None = None,
        id: str | None = None,
        stands_for: Mapping[str, Sequence[str]] | None = None,
        scale: Scale | None = None,
        tested: Sequence[str] = (),
        tags: Mapping[str, str] | None = None,
        conclusion: str | None = None,
        arch: str | None = None,
        size: Size = None,
        crop: Size = None,
        mean: Channels = None,
        std: Channels = None,
        pixel_format: PixelFormat | None = None,
        ema: bool | None = None,
        activation: Activation | None = None,
        copies: int = 1,
        aggregate: Aggregate = "mean",
        precision: Precision = "float32",
        trust: bool = False,
    ) -> str:
        """Add a model, or the scores of one that cannot be run here.

        Args:
            model: A model's file, folder or published name; a torch module; a table of scores, as a file or a
                DataFrame; a list of the study's models, as an ensemble; or one of the `models` that an analysis made.
                Without it, the scores are `columns` of the data.
            name: By default, the file's.
            classes: The names of its outputs or of its `columns`, in order. By default, those that the file gives,
                or the labels in alphabetical order.
            trained_on: The rows to leave out: "none", "unknown", or a column and its values, as {"split": "train"}.
            columns: The columns of scores. By default, those named after labels.
            id: The id column of a table of scores.
            stands_for: The labels that a class means, where its name does not tell.
            scale: Of its scores: "probability", "percentage", "logit", "log-probability", "grade" or "decision". By
                default, as they suggest. The `summary` says how they are read.
            tested: The classes to test. By default, all.
            tags: Words that describe it, for the analysis "agreement".
            conclusion: Your own, for the report.
            arch: A timm or torchvision name, or a Python file whose build() returns the model.
            size: Resize to this: a number, or (height, width).
            crop: Then cut this out of the centre.
            mean: Subtracted from pixels that run from 0 to 1.
            std: What they are then divided by.
            pixel_format: "rgb", "bgr", "rgb255" or "bgr255", as for `predict`.
            ema: Whether to take the averaged weights, where a file has both kinds. By default, yes.
            activation: "softmax", "sigmoid" or "none".
            copies: Score this many randomly augmented copies of each image.
            aggregate: "mean" or "max", of the copies or of an ensemble.
            precision: "float32" or "bfloat16".
            trust: Load a model file that can run code.

        Returns:
            Its name in the study.

        Example:
            >>> new.add_model("demo/files/fair.safetensors", size=48, classes=["melanoma", "nevus"], trained_on="none")
            'fair'
        """
        if isinstance(model, ProposedModel):
            renamed = model.model.model_copy(update={"name": name or model.model.name})
            return add_proposed(self._folder, model.model_copy(update={"model": renamed})).name
        name = name or (name_of(str(model)) if isinstance(model, str | PathLike) else "model")
        reading = arch, size, crop, mean, std, pixel_format, ema, activation
        request = ModelRequest(classes or (), *reading, trust, copies, aggregate, precision)
        fields = {"name": name, "trained_on": sources.training(trained_on), "stands_for": stands_for or {}}
        fields |= sources.model_source(self._state.dataset, model, name, request, columns, id)
        add_model(
            self._folder,
            fields | {"scale": scale, "tested": tested, "tags": tags or {}, "conclusion": conclusion},
            name,
        )
        return name

    def add_feature(
        self,
        feature: str | Feature,
        *,
        scorer: str | Callable[..., object] | None = None,
        role: Role | None = None,
        kind: str | None = None,
        **options: Any,
    ) -> str:
        """Add a feature to test.

        Args:
            feature: A column of the data, a built-in scorer, a name for what `scorer` measures, or one of the
                `features` that an analysis found.
            scorer: A built-in scorer; a way to define a feature, such as "formula" or "color"; or a function as for
                `score`, whose values the study keeps.
            role: "wanted", "unwanted", "control" or "neutral". Without one, a role is proposed.
            kind: numeric, ordinal, category, angle or angle:PERIOD. By default, as its values suggest.
            **options: The scorer's; docs/features.md lists them.

        Returns:
            Its name in the study.

        Example:
            >>> new.add_feature("age", role="unwanted")
            'age'
            >>> new.add_feature("old", scorer="formula", formula="age > 60")
            'old'
        """
        if isinstance(feature, Feature):
            return add_found_feature(self._folder, feature.model_copy(update={"role": role}))
        if callable(scorer):
            self.add_data(sources.measured(self._state.dataset, feature, scorer), id="id", name=f"values {feature}")
            scorer = None
        if scorer is None and feature not in (columns := self._state.dataset.frame):
            if feature not in SCORERS:
                raise unknown("column or scorer", feature, [*columns, *SCORERS])
            scorer = feature
        fields = {"name": feature, "scorer": scorer, "role": role, "kind": kind}
        given = sources.stored_options(self._folder, options, PATH_OPTIONS)
        add_feature(self._folder, checked(Feature, fields | {"options": given}, "The feature's settings"), feature)
        return feature

    def remove(self, name: str) -> None:
        """Remove a model with its analyses, a feature, an analysis or a table. What rests on it stays, and waits.

        Args:
            name: As the study prints it.

        Example:
            >>> new.remove("old")
        """
        settings, analyses = self._folder.settings(), {record.title: record for record in records(self._state)}
        tables = {table.path: table.path for table in settings.data.tables}
        tables = {kept_tables.without_version(path): path for path in tables} | tables
        if name in (named_models := [model.name for model in settings.models]):
            remove_model(self._folder, name)
        elif name in (features := [feature.name for feature in settings.features]):
            remove_features(self._folder, [name])
        elif name in analyses:
            put_analysis(self._folder, analyses[name].analysis, remove=True)
        elif name in tables:
            remove_table(self._folder, tables[name])
        else:
            raise unknown("model, feature, analysis or table", name, [*named_models, *features, *analyses, *tables])

    def undo(self) -> None:
        """Take back the last change to the study, whether it was made here or in the dashboard.

        Example:
            >>> new.undo()
        """
        if not (steps := self._folder.history()):
            raise InputError("The study has no change to undo.")
        self._folder.undo(steps[0])

    def configure(self, **settings: Any) -> None:
        """Change the study's settings.

        Args:
            **settings: `name` and `seed`; `label`, `group`, `images` and `masks`, as for `add_data`; `adjust_for`,
                `tests`, `rule`, `alpha` and `correction`, as for `audit`; `filters`, a list such as ["sex=female",
                "age=40..70"]; the gate's `tolerance`; the `decision` that counts, as {"classes": ["mel", "bcc"],
                "sensitivity": 0.9, "require": {"sensitivity": 0.8}}, or a list of them; the subgroups, `by`; and any
                other key of [data], [audit] or [use] in docs/study-format.md.

        Example:
            >>> new.configure(filters=["age=30.."], tolerance=0.2)
        """
        configure(self._folder, **settings | sources.stored_options(self._folder, settings, ("images", "masks")))

    def run(self, *, device: str = "auto", scheduler: str | None = None, n_jobs: int | None = None) -> None:
        """Compute all that the study lacks: scores, features, verdicts and analyses. Nothing is computed twice.

        Args:
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            scheduler: The address of a Dask scheduler to run on.
            n_jobs: How many cores to use. By default all; -2 leaves one free.

        Raises:
            InputError: If a part failed. The others are computed and saved first.

        Example:
            >>> new.run()
        """
        with limited_cores(n_jobs):
            state = compute(self._folder, Machine(device, scheduler))
        for message in all_warnings(current_results(state)) if state.testable else []:
            warn(message)
        require_whole(state)

    @property
    def result(self) -> AuditResult:
        """The verdicts. They need a `run()` after any change that takes more than a moment to compute."""
        results = current_results(self._state)
        return public(results.audit, results)

    @property
    def summary(self) -> str:
        """For each model, in words: whether it meets the criteria, for whom it works, and what it relies on.

        Before there is a model: the shortcuts that the data invites.
        """
        if (state := self._state).feature_names and not (state.settings.models or state.pending):
            saved = next((record.result for record in records(state, "invited")), None)
            return repr(saved or at_once(state, "invited", images=0))
        return "\n".join(as_lines(as_blocks(current_results(self._state))))

    def assess(
        self, model: str | None = None, *, decision: str | None = None, against: str | None = None
    ) -> AssessResult:
        """Measure a model at one of the study's decisions in its subgroups, and hold it against the criteria.

        Args:
            model: One of the study's. It can be left out where there is only one.
            decision: Its name, or one of its classes. It can be left out where there is only one.
            against: Another model. The outcome then says whether this one is no worse, and no floor counts.

        Returns:
            As `featureuse.assess` does.

        Example:
            >>> study.assess("shortcut", against="fair").outcome
            'not met'
        """
        return of_study(current_results(self._state), model, decision, against)

    @property
    def samples(self) -> pd.DataFrame:
        """Every value that was audited, a row per sample."""
        return current_results(self._state).samples().copy()

    @property
    def performance(self) -> pd.DataFrame:
        """A row per model and class, with its AUC, the model's accuracy, and the rates of a class that decides."""
        return performance_table(self._state)

    @property
    def analyses(self) -> dict[str, Result[Any]]:
        """The saved analyses whose results are current, by title."""
        return {record.title: found for record in records(self._state) if (found := record.result) is not None}

    def analyse(
        self, kind: str, *, model: str | None = None, device: str = "auto", n_jobs: int | None = None, **options: Any
    ) -> Any:
        """Run an analysis, and keep it for the dashboard and the report.

        Args:
            kind: Such as "intervention", "attack", "drsa" or "debias". docs/api.md lists them, with their options.
            model: One of the study's. It can be left out where there is only one.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            n_jobs: How many cores to use. By default all.
            **options: The analysis's own.

        Returns:
            Its result: numbers and tables as attributes, `warnings`, and `plot()`.

        Example:
            >>> found = study.analyse("tau0", model="fair", pairs=10)
            >>> found.value > 0
            True
        """
        chosen, before = KINDS.pick(kind), self._folder.settings()
        if model is None and len(before.models) == 1 and chosen.of_model:
            model = before.models[0].name
        if kind == "scan":
            options = asked_by(before) | options
        if kind == "stress_test":
            options.setdefault("settled_for", settled_for(before))
            model = model or next(
                (only.name for only in before.models if len(before.models) == 1 and not before.can_run(only)), None
            )
        given = checked(chosen.options, sources.stored_options(self._folder, options, PATHS), "The options")
        analysis = Analysis(kind=kind, model=model, options=given.model_dump(mode="json", exclude_none=True))
        if chosen.of_model and model is None:
            raise InputError(f"'{kind}' needs a model. Name one with `model`.")
        if chosen.saved:
            put_analysis(self._folder, analysis)
        with limited_cores(n_jobs):
            state = compute(self._folder, Machine(device), retry=False)
        if not chosen.saved:
            return at_once(state, kind, model, **analysis.options)
        if (found := (record := Record(state, analysis)).result) is None:
            earlier = [other for other in before.analyses if subject_of(other) == subject_of(analysis)]
            failure = record.failure
            put_analysis(self._folder, earlier[0] if earlier else analysis, remove=not earlier)
            raise InputError(failure)
        return found

    def saliency(
        self,
        ids: str | Sequence[str],
        *,
        model: str,
        target: str | None = None,
        methods: str | Sequence[str] = "gradcam",
    ) -> SaliencyMaps:
        """Show where one of the study's models looks.

        Args:
            ids: Of the images.
            model: Its name.
            target: The class to explain. By default, each image's highest score.
            methods: Names of saliency methods; docs/explaining.md lists them.

        Returns:
            The maps, which `plot()` draws as a panel.

        Example:
            >>> study.saliency(["IMG_0000", "IMG_0001"], model="shortcut", methods=["gradcam", "lrp"]).maps["lrp"].shape
            (2, 48, 48)
        """
        state = self._state
        chosen, ids = state.settings.model(model), [ids] if isinstance(ids, str) else list(ids)
        if chosen.network is None:
            raise InputError(f"'{model}' is only scores here. Saliency maps need the model itself.")
        files = state.dataset.files.dropna(subset="image")
        row_of = dict(zip(files["id"], files.index, strict=True))
        for name in (name for name in ids if name not in row_of):
            raise unknown("image", name, files["id"].head(2000))
        rows = [row_of[name] for name in ids]
        targets = [target or saliency.top_class(state, chosen, row) for row in rows]
        drawn = {
            method: [saliency.saliency_map(state, chosen, *pair, method) for pair in zip(targets, rows, strict=True)]
            for method in ([methods] if isinstance(methods, str) else methods)
        }
        outputs = np.array([output for _, output in next(iter(drawn.values()))])
        maps = {method: np.stack([heat for heat, _ in pairs]) for method, pairs in drawn.items()}
        images = [as_seen(state.dataset.files["image"][row], chosen.network.preprocessing, 480) for row in rows]
        return SaliencyMaps(ids, targets, outputs, maps, images)

    def pack(self, path: FilePath | None = None, *, images: bool = False) -> pd.DataFrame:
        """Write one ZIP file that unpacks to the whole study, with its report if the results are up to date.

        Args:
            path: The ZIP file. Without it, nothing is written, so that you can check the list first.
            images: Include the images and masks that the study uses. The tables always go in whole.

        Returns:
            A row per file that goes in: its `part` of the study, its `name` in the pack, its `source` and its `bytes`.

        Example:
            >>> listed = study.pack("for-a-colleague.zip")
        """
        pack = Pack(self._state, images)
        if path is not None:
            if Path(path).suffix.lower() != ".zip":
                raise InputError("Give the pack a name that ends in .zip.")
            pack.write(Path(path).expanduser())
        return pack.listing

    def report(
        self,
        path: FilePath | None = None,
        *,
        images: bool = False,
        tables: FilePath | None = None,
        figures: FilePath | None = None,
    ) -> Path:
        """Compute what the study lacks, and write its report as one HTML file that loads nothing.

        Args:
            path: By default, results/report.html in the study.
            images: Include images of the samples, which may show patients.
            tables: Also write every table into this ZIP file.
            figures: Also write every chart into this folder, as SVG and as PNG.

        Returns:
            The report's path.

        Raises:
            InputError: If a part of the study failed. The report is written first, and says so.

        Example:
            >>> study.report("report.html").name
            'report.html'
        """
        out = Path(path) if path else self.path / "results" / "report.html"
        if out.suffix.lower() not in (".html", ".htm") or (tables and Path(tables).suffix.lower() != ".zip"):
            raise InputError("Give the report a name that ends in .html, and the tables one that ends in .zip.")
        with writable(self._folder) as study:
            state = compute(study, retry=False)
            write_report(state, out, images, Path(tables) if tables else None, Path(figures) if figures else None)
            require_whole(state)
        return out
