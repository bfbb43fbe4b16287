"""Editing a study's images so that one feature changes, by as much as it varies in the data."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Bools, Floats, Ints, Pixels
from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError
from featureuse._base.lazy import cached_property
from featureuse.analyses.confirming.edit_choice import as_measured
from featureuse.analyses.task import Task
from featureuse.data.images import Unreadable, read_image
from featureuse.explain.acquisition import compression
from featureuse.explain.edits import Donor, Edit, PlacedEdit, Placement
from featureuse.features import photo, regions
from featureuse.features.concepts import presence
from featureuse.features.options import Color, Examples, Patches, Region
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Missing, Sample, resized_mask
from featureuse.study.embeddings import BACKBONE
from featureuse.study.features import inputs_of, recipe_of

DONORS, LEARNT_FROM, CALIBRATED_ON, LARGEST_DONOR = 200, 160, 12, 480
GAUGED_ON = 200  # images, of which ten lie beyond the 95th percentile
SAVED_AGAIN, JPEG_LOSS = 0.75, (3, 20)  # how often, and at the usual qualities of 80 to 97
MIN_IMAGES_A_SIDE = 8  # with the feature, and without
LARGEST_PLACE = 0.4  # of the image. Beyond it, moving the feature would move much else


@dataclass(eq=False)
class Editor:
    task: Task
    edit: Edit | PlacedEdit
    feature: str | None  # without one, the edit has its usual strengths
    sources: Bools | None = None  # the rows that anything may be cut or learnt from; by default, all
    gauged: bool = False  # whether the edit's own gauge stands in for a feature

    @cached_property
    def _recipe(self) -> tuple[Recipe, list[Any]] | None:
        """How the feature is measured, and each row's input for that."""
        state = self.task.state
        feature = next(
            (as_measured(feature) for feature in state.settings.features if feature.name == self.feature), None
        )
        if feature is None or feature.scorer is None:
            return None
        recipe = recipe_of(state.dataset, feature)
        return recipe, inputs_of(state.dataset, recipe, state.settings.seed)[0]

    @cached_property
    def sides(self) -> tuple[Bools, Bools]:
        """The rows that have the feature, and those that do not."""
        if self.feature is None:
            raise InputError("This edit moves a feature. Name one.")
        values = self.task.state.column(self.feature).values
        known = values[~np.isnan(values)]
        if self._recipe and isinstance(self._recipe[0].options, Examples):
            return values > 0.6, values < 0.4
        if len(known) and (known == known.min()).mean() > 0.2:
            return values > known.min(), values == known.min()
        low, high = np.quantile(known, [1 / 3, 2 / 3]) if len(known) else (0, 0)
        return values >= high, values <= low

    @property
    def rows(self) -> Bools | None:
        """Those that the edit can be made in, where that is not all."""
        return self.sides[self.edit.adds] if isinstance(self.edit, PlacedEdit) else None

    def _some(self, side: Bools, count: int) -> Ints:
        usable = side & self.task.files["image"].notna().to_numpy() & (True if self.sources is None else self.sources)
        if usable.sum() < MIN_IMAGES_A_SIDE:
            raise InputError(f"Moving '{self.feature}' needs {MIN_IMAGES_A_SIDE} images with it, and as many without.")
        return np.random.default_rng(self.task.seed).permutation(np.flatnonzero(usable))[:count]

    def _readable(self, rows: Ints) -> Iterator[Pixels]:
        for done, path in enumerate(self.task.files["image"][rows]):
            self.task.progress("Reading images with and without it", done, len(rows))
            with suppress(Unreadable):
                (image := read_image(path, LARGEST_DONOR)).thumbnail((LARGEST_DONOR, LARGEST_DONOR))
                yield np.asarray(image)

    @cached_property
    def _locate(self) -> Callable[[Pixels], Pixels]:
        from featureuse.explain.places import Locator
        from featureuse.models.backbone import backbone

        with_it, without = (list(self._readable(self._some(side, LEARNT_FROM))) for side in self.sides)
        self.task.progress("Learning where it lies", 0, 1)
        return Locator.learn(backbone(BACKBONE), with_it, without, self.task.seed).mask

    def place(self, row: int, sample: Sample) -> Pixels:
        """0 and 1: from the feature's own mask, colour or region, and otherwise learnt from its images."""
        options = self._recipe and self._recipe[0].options
        row_input: Any = self._recipe and self._recipe[1][row]
        match options:
            case Patches():
                mask = resized_mask(photo.patch_mask(sample, options, row_input), *sample.image.shape[:2])
            case Region():
                mask = regions.region_place(sample, options, row_input).view(np.uint8)
            case Color():
                searched = regions.color_place(sample, options, row_input)
                mask = np.zeros(searched.shape, np.uint8)
                mask[searched] = regions.color_matches(sample, options, searched)[1]
            case _:
                mask = self._locate(sample.image)
        if not 0 < mask.mean() < LARGEST_PLACE:
            raise Missing("It has no place of its own in this image.")
        return mask

    @cached_property
    def donors(self) -> list[tuple[Pixels, Pixels]]:
        """Each one's image and place."""
        found, rows = [], self._some(self.sides[0], DONORS)
        for done, row in enumerate(rows):
            self.task.progress("Cutting it out", done, len(rows))
            with suppress(Missing, Unreadable):
                mask = self.place(row, sample := self.task.sample(row))
                (image := Image.fromarray(sample.image)).thumbnail((LARGEST_DONOR, LARGEST_DONOR))
                found.append((np.asarray(image), resized_mask(mask, image.height, image.width)))
        if len(found) < max(len(rows) / 4, 2):
            raise InputError(f"'{self.feature}' has no place of its own in its images, so it cannot be moved.")
        return found

    def donor(self, rng: np.random.Generator) -> Donor:
        stays = bool(self._recipe and isinstance(self._recipe[0].options, Region))  # it is defined by where it is
        return Donor(*self.donors[rng.integers(len(self.donors))], None if stays else rng)

    def apply(self, row: int, sample: Sample, strength: float) -> Pixels:
        """Raises `Missing` where it cannot be made."""
        if isinstance(self.edit, Edit):
            return self.edit.load()(sample, strength)
        rng = np.random.default_rng([self.task.seed, row])
        return self.edit.load()(sample, Placement(partial(self.place, row, sample), partial(self.donor, rng)))

    def at_random(self, row: int, sample: Sample, rng: np.random.Generator) -> Pixels:
        """For training: any strength up to the strongest, or any donor, and other marks each time."""
        if isinstance(self.edit, Edit):
            sample = sample.edited(sample.image)
            sample.id = str(rng.integers(2**32))  # which seeds the marks
            return self.edit.load()(
                sample, rng.choice(self.strengths) * (rng.uniform(0.7, 1.1) if self.edit.graded else 1)
            )
        pasted = self.edit.load()(sample, Placement(partial(self.place, row, sample), partial(self.donor, rng)))
        # A real one was saved with its image, which smears its edge.
        return compression(sample.edited(pasted), rng.uniform(*JPEG_LOSS)) if rng.random() < SAVED_AGAIN else pasted

    def measured(self, row: int, sample: Sample, images: list[Pixels]) -> Floats:
        """The feature in these versions of a row's image. NaN where it cannot be measured again."""
        values = np.full(len(images), np.nan)
        if self._gauge:
            return np.array([self._gauge(sample.edited(image)) for image in images])
        if self._recipe is None:
            return values
        recipe, row_input = self._recipe[0], self._recipe[1][row]
        if concept := self.task.state.feature_columns.concepts.get(self.feature or ""):
            from featureuse.models.backbone import backbone
            from featureuse.models.predict import predict

            assert isinstance(recipe.options, Examples)
            batches = predict([backbone(recipe.options.backbone)], images, machine=Machine(self.task.machine.device))
            chances = concept.chances_of(np.vstack([batch.outputs[0] for batch in batches]))
            return presence(chances) if recipe.options.parts > 1 else chances
        if isinstance(recipe.options, Patches):  # its mask is that of the original
            recipe, row_input = Recipe(recipe.scorer, Patches(), recipe.has_masks), None
        for index, image in enumerate(
            images if recipe.scorer.measure and recipe.kind in ("numeric", "ordinal") else []
        ):
            with suppress(Missing, TypeError, ValueError):
                values[index] = float(recipe.measure(sample.edited(image), row_input))
        return values

    @property
    def _gauge(self) -> Callable[[Sample], float] | None:
        return self.edit.gauge if self.gauged and isinstance(self.edit, Edit) else None

    def _samples(self, count: int) -> Iterator[tuple[int, Sample]]:
        for row in self.task.rows(count, self.sources):
            with suppress(Unreadable):
                yield row, self.task.small_sample(row) if self.gauged else self.task.sample(row)

    @cached_property
    def _own_values(self) -> Floats:
        """Of what it moves, in the study's unedited images."""
        if gauge := self._gauge:
            return np.array([gauge(sample) for _, sample in self._samples(GAUGED_ON)])
        values = self.task.state.column(self.feature).values if self.feature else np.empty(0)
        return values[~np.isnan(values)]

    def _moved(self, strengths: Floats) -> Floats:
        """By how much each of them moves that in a usual image. NaN where it cannot be measured."""
        changes = []
        for row, sample in self._samples(CALIBRATED_ON):
            with suppress(Missing, Unreadable):
                edited = [self.apply(row, sample, strength) for strength in strengths]
                values = self.measured(row, sample, [sample.image, *edited])
                changes.append(values[1:] - values[0])
        return pd.DataFrame(changes, columns=strengths, dtype=float).median().to_numpy()

    @cached_property
    def strengths(self) -> tuple[float, ...]:
        """Those that take a usual image half the way, and all the way, to either end of the feature's range."""
        if isinstance(edit := self.edit, PlacedEdit):
            return (1,)
        if not (edit.graded and len(self._own_values)):
            return edit.strengths
        ladder = np.unique(np.outer(edit.strengths, [0.25, 1, 2]))
        if np.isnan(moved := self._moved(ladder)).any():
            return edit.strengths
        low, usual, high = np.quantile(self._own_values, [0.05, 0.5, 0.95])
        found: list[float] = []
        for side in (ladder < 0, ladder > 0):
            order = np.argsort(np.abs(ladder[side]))
            if side.any() and (reach := high - usual if moved[side][order][-1] > 0 else usual - low) > 0:
                sizes = np.maximum.accumulate(np.abs(moved[side][order]))
                full = np.interp(reach, np.r_[0, sizes], np.r_[0, ladder[side][order]])
                found += [float(f"{full * share:.2g}") for share in (0.5, 1)]
        return tuple(sorted(set(found) - {0})) or edit.strengths

    def rarity(self) -> Floats:
        """For each strength, the share of the study's images that lie as far out as a usual one does after the edit."""
        if isinstance(self.edit, PlacedEdit) or not len(values := self._own_values):
            return np.full(len(self.strengths), np.nan)
        moved = self._moved(np.array(self.strengths))[:, None]
        beyond = (np.sign(moved) * (values - np.median(values) - moved) >= 0).mean(axis=1)
        return np.where(np.abs(moved[:, 0]) > 0, beyond, np.nan)

    def versions(self, rows: Ints, count: int) -> Iterator[tuple[int, Sample, dict[float, Pixels]]]:
        """Of the first `count` rows that can be edited: the image at every strength, the original at 0."""
        done = 0
        for row in rows:
            self.task.progress("Editing the images", done, min(count, len(rows)))
            try:
                sample = self.task.sample(row)
                edited = {
                    0: sample.image,
                    **{strength: self.apply(row, sample, strength) for strength in self.strengths},
                }
            except (Missing, Unreadable):
                continue
            yield row, sample, edited
            if (done := done + 1) == count:
                return
