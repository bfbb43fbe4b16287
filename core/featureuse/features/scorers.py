"""The table of scorers, and the ways to define one's own."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Literal

from featureuse._base.methods import Method, MethodTable
from featureuse.features import options

Role = Literal["wanted", "unwanted", "control"]
FAMILIES: dict[str, Role | None] = {
    "Clinical": "wanted",
    "Colour variants": "wanted",
    "Bias": "unwanted",
    "Control": "control",
    "Your own": None,
}
PLUGINS = "featureuse.scorers"


@dataclass(frozen=True, kw_only=True)
class Scorer(Method):
    """Its code takes a `Sample`; with `inputs`, also its options and that row's input."""

    family: str
    validation: str
    needs: tuple[str, ...] = ("image",)
    kind: str | None = "numeric"  # None: whatever its values suggest
    overlay: str = "featureuse.features.overlays:picture"
    settings: type[options.Options] = options.Options
    inputs: str | None = None
    finish: str | None = None  # turns all rows' values into the column
    source: Literal["sample", "ids", "plugin", "table"] = "sample"
    version: int | str = 1  # raise it when the values change, so that cached ones are recomputed


def _scorer(
    name: str, title: str, description: str, code: str, overlay: str, family: str, validation: str, **rest: Any
) -> Scorer:
    """Code is named relative to this package, and overlays relative to its `overlays` module."""
    overlay = overlay if ":" in overlay else f"overlays:{overlay}"
    paths: dict[str, Any] = {
        key: f"featureuse.features.{path}"
        for key, path in {
            "code": code,
            "overlay": overlay,
            "inputs": rest.pop("inputs", None),
            "finish": rest.pop("finish", None),
        }.items()
        if path
    }
    return Scorer(
        name=name, title=title, description=description, family=family, validation=validation, **paths, **rest
    )


MASK, BOTH = ("mask",), ("image", "mask")
EXACT = "Tested on generated images with known answers. It is a plain measurement, not a clinical judgement."
CLINICAL = "Follows the clinical rule, but has not been compared with dermatologists' ratings."
DISSERTATION = (
    "As defined in the dissertation, and tested on known shapes. It agrees poorly with dermatologists' ratings."
)

BUILT_IN = (
    _scorer(
        "asymmetry",
        "Asymmetry",
        "In how many of two axes outline, colour or texture differ: 0, 1 or 2. Those are drawn in red.",
        "clinical.asymmetry:asymmetry",
        "clinical.asymmetry:draw",
        "Clinical",
        CLINICAL,
        needs=BOTH,
        kind="ordinal",
    ),
    _scorer(
        "border_segments",
        "Abrupt border",
        "In how many of eight segments the pigment ends abruptly. Those are drawn in red.",
        "clinical.border:border_segments",
        "clinical.border:draw",
        "Clinical",
        CLINICAL,
        needs=BOTH,
        kind="ordinal",
    ),
    _scorer(
        "clinical_color_count",
        "Visible colours",
        "How many of the six clinical colours cover a visible area.",
        "clinical.colors:clinical_color_count",
        "clinical.colors:draw",
        "Clinical",
        CLINICAL,
        needs=BOTH,
        kind="ordinal",
    ),
    _scorer(
        "abcd_score",
        "ABCD total",
        "1.3 x asymmetry + 0.1 x abrupt segments + 0.5 x visible colours, without structures.",
        "clinical.total:abcd_score",
        "outline",
        "Clinical",
        CLINICAL,
        needs=BOTH,
    ),
    _scorer(
        "symmetry_axes",
        "Symmetry",
        "How many axes at right angles the outline is symmetric in: 0, 1 or 2.",
        "shape:symmetry_axes",
        "symmetry",
        "Clinical",
        DISSERTATION,
        needs=MASK,
        kind="ordinal",
    ),
    _scorer(
        "border",
        "Border regularity",
        "1 for a round, smooth outline, and lower for a ragged one.",
        "shape:border",
        "outline",
        "Clinical",
        EXACT,
        needs=MASK,
    ),
    _scorer(
        "color_count",
        "Number of colours",
        "How many of six colours occur in the lesion, if only in one pixel.",
        "color:color_count",
        "colors",
        "Clinical",
        DISSERTATION,
        needs=BOTH,
        kind="ordinal",
    ),
    _scorer(
        "structures",
        "Dermoscopic structures",
        "How many of five annotated structures are present.",
        "photo:structures",
        "structures",
        "Clinical",
        "Counts the annotations that you supply.",
        needs=(),
        kind="ordinal",
        settings=options.Structures,
        inputs="inputs:structures",
    ),
    _scorer(
        "area",
        "Lesion area",
        "The share of the image that the lesion covers.",
        "shape:area",
        "outline",
        "Clinical",
        EXACT,
        needs=MASK,
    ),
    _scorer(
        "relaxed_color_count",
        "Colours, wider ranges",
        "The number of colours, with a wider range for each.",
        "color:relaxed_color_count",
        "relaxed_colors",
        "Colour variants",
        EXACT,
        needs=BOTH,
        kind="ordinal",
    ),
    _scorer(
        "hue_variance",
        "Variety of hue",
        "0 for a lesion of one hue, and up to 1 for all hues alike.",
        "color:hue_variance",
        "lesion",
        "Colour variants",
        EXACT,
        needs=BOTH,
    ),
    _scorer(
        "color_volume",
        "Range of colours",
        "The volume that the lesion's colours span in RGB space.",
        "color:color_volume",
        "lesion",
        "Colour variants",
        EXACT,
        needs=BOTH,
    ),
    _scorer(
        "ita",
        "Skin tone (ITA)",
        "The individual typology angle of the skin around the lesion. Higher is lighter.",
        "photo:ita",
        "clear_skin",
        "Bias",
        "Tested on generated skin. Lighting and camera move it too, so it is not a Fitzpatrick type.",
        needs=BOTH,
    ),
    _scorer(
        "skin_color",
        "Skin colour in the corner",
        "The colour of the top-left corner. Higher is darker.",
        "photo:skin_corner",
        "corner",
        "Bias",
        "As defined in the dissertation. A shaded corner moves it as much as the skin does.",
        finish="photo:first_component",
    ),
    _scorer(
        "patch_area",
        "Coloured patches",
        "The share of the image under coloured patches.",
        "photo:patch_area",
        "patches",
        "Bias",
        "Exact with patch masks. Detection finds nearly all vivid patches, and misses grey or tiny ones.",
        settings=options.Patches,
        inputs="inputs:masks",
    ),
    _scorer(
        "dark_corners",
        "Dark corners",
        "How much of the corners is dark, as through a round lens.",
        "photo:dark_corners",
        "dark_corners",
        "Bias",
        EXACT,
    ),
    _scorer(
        "brightness",
        "Brightness",
        "The mean grey level of the image, from 0 to 1.",
        "photo:brightness",
        "grey",
        "Bias",
        EXACT,
    ),
    _scorer(
        "contrast", "Contrast", "How much the grey levels of the image vary.", "photo:contrast", "grey", "Bias", EXACT
    ),
    _scorer(
        "sharpness",
        "Sharpness",
        "The amount of fine detail. Hair and texture raise it too.",
        "photo:sharpness",
        "fine_detail",
        "Bias",
        EXACT,
    ),
    _scorer(
        "noise",
        "Random number",
        "Drawn once per group. No model can use it, so it shows what chance looks like.",
        "ids:noise",
        "picture",
        "Control",
        "Random by construction: the only true control.",
        needs=(),
        source="ids",
    ),
    _scorer(
        "orientation",
        "Orientation",
        "The direction of the lesion's long axis. Large lesions tend to lie along a wide frame.",
        "shape:orientation",
        "orientation",
        "Control",
        EXACT,
        needs=MASK,
        kind="angle:180",
    ),
    _scorer(
        "random_symmetry",
        "Symmetry in a random axis",
        "It moves with real symmetry, so it is a weak control.",
        "shape:random_symmetry",
        "random_axes",
        "Control",
        EXACT,
        needs=MASK,
        inputs="inputs:random_axis",
    ),
    _scorer(
        "image_number",
        "Image number",
        "The number in the image's id. It can follow the clinic that took it.",
        "ids:image_number",
        "picture",
        "Control",
        "Read from the id.",
        needs=(),
        source="ids",
    ),
    _scorer(
        "mnist_class",
        "Digit in the mask",
        "The digit that a handwriting network sees in the mask. It moves with shape.",
        "digits:mnist_class",
        "digit",
        "Control",
        "Meaningless by design.",
        needs=MASK,
        kind="category",
    ),
)

OWN = "Your own definition. Check it against the images."
DEFINABLE = MethodTable(
    "way to define a feature",
    _scorer(
        "color",
        "A colour",
        "Its share or its mean hue, in the image or a part of it.",
        "regions:color",
        "own_color",
        "Your own",
        OWN,
        settings=options.Color,
        inputs="inputs:keypoints",
    ),
    _scorer(
        "region",
        "A region",
        "The area or the colour of a box, or of part masks.",
        "regions:region",
        "region",
        "Your own",
        OWN,
        settings=options.Region,
        inputs="inputs:masks",
    ),
    _scorer(
        "object",
        "An object",
        "The area or the position of a category in COCO annotations.",
        "objects:measure",
        "coco_object",
        "Your own",
        OWN,
        needs=(),
        settings=options.Object,
        inputs="inputs:objects",
    ),
    _scorer(
        "examples",
        "By example",
        "Mark a few images that show it, and a few that do not.",
        "concepts:learn",
        "picture",
        "Your own",
        OWN,
        settings=options.Examples,
        source="table",
    ),
    _scorer(
        "rating",
        "By eye",
        "Rate a sample of the images yourself, blind to the scores.",
        "ratings:column",
        "picture",
        "Your own",
        "Your own ratings.",
        needs=(),
        settings=options.Rating,
        source="table",
    ),
    _scorer(
        "formula",
        "A formula",
        "Calculate it from other columns.",
        "formula:Parsed",
        "picture",
        "Your own",
        "Your own formula.",
        needs=(),
        kind=None,
        settings=options.Formula,
        source="table",
    ),
)


def _plugins() -> list[Scorer]:
    taken = {*DEFINABLE, *(scorer.name for scorer in BUILT_IN)}
    return [
        Scorer(
            name=point.name,
            title=point.name,
            description=f"From the package {point.dist.name if point.dist else point.module}.",
            code=point.value,
            family="Your own",
            validation="Written outside FeatureUse.",
            kind=None,
            source="plugin",
            version=f"{point.value} {point.dist.version if point.dist else ''}",
        )
        for point in entry_points(group=PLUGINS)
        if point.name not in taken
    ]


SCORERS = MethodTable("scorer", *BUILT_IN, *_plugins())


def scorer_named(name: str) -> Scorer:
    return DEFINABLE[name] if name in DEFINABLE else SCORERS.pick(name)
