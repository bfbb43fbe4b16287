"""A scorer with its settings: all that decides one feature column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError, checked
from featureuse._base.files import value_hash
from featureuse._base.lazy import cached_property
from featureuse.data.names import Nouns
from featureuse.features import plugins
from featureuse.features.options import PATH_OPTIONS, FeatureOptions, Patches
from featureuse.features.sample import Sample
from featureuse.features.scorers import Scorer

if TYPE_CHECKING:
    from featureuse.features.inputs import Inputs, Rows

DETECTION_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    scorer: Scorer
    options: FeatureOptions
    has_masks: bool  # without any, the lesion is found in the image

    @classmethod
    def checked(cls, scorer: Scorer, options: Mapping[str, Any], has_masks: bool) -> "Recipe":
        return cls(
            scorer, checked(scorer.settings, options, f"The settings of '{Nouns().fill(scorer.title)}'"), has_masks
        )

    @cached_property
    def _plugin(self) -> plugins.UsersFunction | None:
        try:
            return self.scorer.plugin() if self.scorer.plugin else None
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The scorer '{self.scorer.name}' cannot be loaded ({error}). Reinstall its package."
            ) from error

    @property
    def uses_mask(self) -> bool:
        if self._plugin:
            return plugins.takes_mask(self._plugin)
        return "mask" in self.scorer.needs or self.options.needs_mask()

    @property
    def needs(self) -> tuple[str, ...]:
        """The kinds of file that it reads."""
        image = "image" in self.scorer.needs and not (isinstance(self.options, Patches) and self.options.folder)
        return ("image",) * (image or (self.uses_mask and not self.has_masks)) + ("mask",) * (
            self.uses_mask and self.has_masks
        )

    @property
    def estimated(self) -> bool:
        """Whether it rests on an outline or a patch that was detected, not drawn."""
        return (self.uses_mask and not self.has_masks) or (
            isinstance(self.options, Patches) and not self.options.folder
        )

    @property
    def kind(self) -> str | None:
        return self.options.kind() or self.scorer.kind

    @property
    def key(self) -> str:
        settings = self.options.model_dump(exclude=set(PATH_OPTIONS))
        return value_hash(
            "scorer", self.scorer.name, self.scorer.version, settings, self.estimated and DETECTION_VERSION
        )

    def inputs(self, rows: "Rows") -> "Inputs":
        if self.scorer.inputs is None:
            return [None] * len(rows.files), [""] * len(rows.files)
        return self.scorer.inputs()(self.options, rows)

    def measure(self, sample: Sample, own_input: Any) -> float | str | bytes:
        if self._plugin:
            return plugins.call(self._plugin, sample)
        assert self.scorer.measure
        value = self.scorer.measure()(sample, *self._arguments(own_input))
        return value if isinstance(value, str | bytes) else float(value)

    def draw(self, sample: Sample, own_input: Any) -> Pixels:
        return self.scorer.overlay()(sample, *self._arguments(own_input))

    def finished(self, values: pd.Series) -> pd.Series:
        """The column, from all rows' values."""
        if self.scorer.finish:
            return self.scorer.finish()(values)
        words = self.kind == "category" or (self.kind is None and any(isinstance(value, str) for value in values))
        return values.astype("str").where(values.notna()) if words else values.astype(float)

    def _arguments(self, own_input: Any) -> tuple[Any, ...]:
        return (self.options, own_input) if self.scorer.inputs else ()
