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
from featureuse.explain.edits import Donor, Edit, PlacedEdit, Placement
from featureuse.features import photo, regions
from featureuse.features.concepts import presence
from featureuse.features.options import Color, Examples, Patches, Region
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Missing, Sample, resized_mask
from featureuse.study.embeddings import BACKBONE
from featureuse.study.features import inputs_of, recipe_of

DONORS, LEARNT_FROM, CALIBRATED_ON, LARGEST_DONOR = 200, 160, 12, 480
MIN_IMAGES_A_SIDE = 8  # with the feature, and without
LARGEST_PLACE = 0.4  # of the image. Beyond it, moving the feature would move much else


@dataclass(eq=False)
class Editor:
    task: Task
    edit: Edit | PlacedEdit
    feature: str | None  # without one, the edit has its usual strengths
    sources: Bools | None = None  # the rows that anything may be cut or learnt from; by default, all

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

    def measured(self, row: int, sample: Sample, images: list[Pixels]) -> Floats:
        """The feature in these versions of a row's image. NaN where it cannot be measured again."""
        values = np.full(len(images), np.nan)
        if self._recipe is None:
            return values
        recipe, row_input = self._recipe[0], self._recipe[1][row]
        if concept := self.task.state.feature_columns.concepts.get(self.feature or ""):
            from featureuse.models.backbone import backbone
            from featureuse.models.predict import predict

            assert isinstance(recipe.options, Examples)
            batches = predict([backbone(recipe.options.backbone)], images, machine=Machine(self.task.machine.device))
            chances = concept.chances_of(np.vstack([batch.outputs[0] for batch in batches]))
            return presence(chances) if recipe.options.found else chances
        if isinstance(recipe.options, Patches):  # its mask is that of the original
            recipe, row_input = Recipe(recipe.scorer, Patches(), recipe.has_masks), None
        for index, image in enumerate(
            images if recipe.scorer.measure and recipe.kind in ("numeric", "ordinal") else []
        ):
            with suppress(Missing, TypeError, ValueError):
                values[index] = float(recipe.measure(sample.edited(image), row_input))
        return values

    @cached_property
    def strengths(self) -> tuple[float, ...]:
        """Those that take a usual image half the way, and all the way, to either end of the feature's range."""
        if isinstance(edit := self.edit, PlacedEdit):
            return (1,)
        if self.feature is None or not edit.graded:
            return edit.strengths
        ladder, changes = np.unique(np.outer(edit.strengths, [0.25, 1, 2])), []
        for row in self.task.rows(CALIBRATED_ON, self.sources):
            with suppress(Missing, Unreadable):
                sample = self.task.sample(row)
                values = self.measured(
                    row, sample, [sample.image, *(self.apply(row, sample, strength) for strength in ladder)]
                )
                changes.append(values[1:] - values[0])
        if not changes or (moved := pd.DataFrame(changes).median().to_numpy()).max() != moved.max():
            return edit.strengths
        low, usual, high = np.nanquantile(self.task.state.column(self.feature).values, [0.05, 0.5, 0.95])
        found: list[float] = []
        for side in (ladder < 0, ladder > 0):
            order = np.argsort(np.abs(ladder[side]))
            if side.any() and (reach := high - usual if moved[side][order][-1] > 0 else usual - low) > 0:
                sizes = np.maximum.accumulate(np.abs(moved[side][order]))
                full = np.interp(reach, np.r_[0, sizes], np.r_[0, ladder[side][order]])
                found += [float(f"{full * share:.2g}") for share in (0.5, 1)]
        return tuple(sorted(set(found) - {0})) or edit.strengths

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
