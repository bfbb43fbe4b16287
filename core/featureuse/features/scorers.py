"""The table of scorers."""

from dataclasses import dataclass
from typing import Literal

from featureuse._base.methods import Method, MethodTable

Role = Literal["wanted", "unwanted", "control"]


@dataclass(frozen=True, kw_only=True)
class Scorer(Method):
    """With `needs`, its code takes a `Sample`. Without, it takes all ids, their groups and the seed."""

    needs: tuple[str, ...]
    role: Role
    kind: str = "numeric"
    version: int = 1  # raise it when the values change, so that cached ones are recomputed


SCORERS = MethodTable(
    "scorer",
    Scorer(
        name="symmetry_axes",
        title="Symmetry",
        description="How many axes at right angles the outline is symmetric in: 0, 1 or 2.",
        code="featureuse.features.shape:symmetry_axes",
        needs=("mask",),
        role="wanted",
        kind="ordinal",
    ),
    Scorer(
        name="border",
        title="Border regularity",
        description="1 for a round, smooth outline, and lower for a ragged one.",
        code="featureuse.features.shape:border",
        needs=("mask",),
        role="wanted",
    ),
    Scorer(
        name="color_count",
        title="Number of colours",
        description="How many of white, red, light brown, dark brown, blue-grey and black occur in the lesion.",
        code="featureuse.features.color:color_count",
        needs=("image", "mask"),
        role="wanted",
        kind="ordinal",
    ),
    Scorer(
        name="orientation",
        title="Orientation",
        description="The direction of the lesion's long axis. Large lesions tend to lie along a wide frame.",
        code="featureuse.features.shape:orientation",
        needs=("mask",),
        role="control",
        kind="angle:180",
    ),
    Scorer(
        name="noise",
        title="Random number",
        description="Drawn once per group. No model can use it, so it shows what chance looks like.",
        code="featureuse.features.ids:noise",
        needs=(),
        role="control",
    ),
)
