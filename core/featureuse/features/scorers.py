"""The table of scorers, and the ways to define one's own."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Entry, MethodTable
from featureuse.features import ids, options

if TYPE_CHECKING:
    from featureuse.features import color, digits, frame, inputs, objects, overlays, photo, regions, shape
    from featureuse.features.clinical import asymmetry, border, colors, total
    from featureuse.features.sample import Sample
else:  # OpenCV is slow to import
    color, digits, frame, inputs, objects, overlays, photo, regions, shape = (
        LazyModule(f"featureuse.features.{name}")
        for name in ("color", "digits", "frame", "inputs", "objects", "overlays", "photo", "regions", "shape")
    )
    asymmetry, border, colors, total = (
        LazyModule(f"featureuse.features.clinical.{name}") for name in ("asymmetry", "border", "colors", "total")
    )

# A scorer with `inputs` also takes its options and that row's input.
Measure = Callable[["Sample"], float | str | bytes] | Callable[["Sample", Any, Any], float | str | bytes]
Draw = Callable[["Sample"], Pixels] | Callable[["Sample", Any, Any], Pixels]

Role = Literal["wanted", "unwanted", "control", "neutral"]
PLUGINS = "featureuse.scorers"


@dataclass(frozen=True, kw_only=True)
class Scorer(Entry):
    """It has `measure`, `of_ids` or `plugin`, unless the study works out its column from a definition."""

    family: str  # the box that it is listed in
    validation: str
    specialised: bool = False  # it fits only the modalities that list it
    role: Role | None = None  # proposed, until the user gives one
    ends: tuple[str, str] | None = None  # where it is low and where it is high, for sentences
    bands: dict[str, float] | None = None  # its usual levels, each with its upper end
    subgroup: bool = False  # it describes the patient
    estimates: str = ""  # what it only estimates, as a sentence that goes with its findings
    topic: str | None = None  # of scorers that measure one thing in several ways
    measure: Callable[[], Measure] | None = None
    of_ids: Callable[[pd.Series, pd.Series, int], Floats] | None = None  # takes the ids, the groups and a seed
    plugin: Callable[[], Callable[..., object]] | None = None  # loads a user's function
    overlay: Callable[[], Draw] = lambda: overlays.picture
    needs: tuple[str, ...] = ("image",)
    kind: str | None = "numeric"  # None: whatever its values suggest
    settings: type[options.FeatureOptions] = options.FeatureOptions
    inputs: Callable[[], Callable[[Any, "inputs.Rows"], "inputs.Inputs"]] | None = None
    finish: Callable[[], Callable[[pd.Series], pd.Series]] | None = None  # turns all rows' values into the column
    version: int | str = 1  # raise it when the values change, so that cached ones are recomputed


MASK, BOTH = ("mask",), ("image", "mask")
EXACT = "Tested on generated images with known answers. It is a plain measurement, not an expert's judgement."
CLINICAL = "Follows the clinical rule, but has not been compared with dermatologists' ratings."
AGAINST_PH2 = (
    "Follows the clinical rule. On PH2's 200 lesions with their masks (Mendonça et al. 2013), its Spearman correlation "
    "with a dermatologist's ratings is {}."
)
DISSERTATION = (
    "As defined in the dissertation, and tested on known shapes. It agrees poorly with dermatologists' ratings."
)

BUILT_IN = (
    Scorer(
        name="asymmetry",
        title="ABCD asymmetry",
        role="wanted",
        ends=("in symmetric lesions", "in asymmetric lesions"),
        description="In how many of two axes outline, colour or texture differ: 0, 1 or 2. Those are drawn in red.",
        family="Clinical",
        specialised=True,
        validation=AGAINST_PH2.format(0.63),
        measure=lambda: asymmetry.asymmetry,
        overlay=lambda: asymmetry.draw,
        needs=BOTH,
        kind="ordinal",
    ),
    Scorer(
        name="border_segments",
        title="Abrupt border",
        role="wanted",
        ends=("with a fading border", "with an abrupt border"),
        description="In how many of eight segments the pigment ends abruptly. Those are drawn in red.",
        family="Clinical",
        specialised=True,
        validation=CLINICAL,
        measure=lambda: border.border_segments,
        overlay=lambda: border.draw,
        needs=BOTH,
        kind="ordinal",
    ),
    Scorer(
        name="clinical_color_count",
        title="ABCD colour count",
        role="wanted",
        ends=("with few colours", "with many colours"),
        topic="Colours",
        description="How many of the six clinical colours cover a visible area.",
        family="Clinical",
        specialised=True,
        validation=AGAINST_PH2.format(0.44),
        measure=lambda: colors.clinical_color_count,
        overlay=lambda: colors.draw,
        needs=BOTH,
        kind="ordinal",
    ),
    Scorer(
        name="abcd_score",
        title="ABCD total",
        role="wanted",
        ends=("with a low ABCD total", "with a high ABCD total"),
        description="1.3 x asymmetry + 0.1 x abrupt segments + 0.5 x visible colours, without structures.",
        family="Clinical",
        specialised=True,
        validation=CLINICAL,
        measure=lambda: total.abcd_score,
        overlay=lambda: overlays.outline,
        needs=BOTH,
    ),
    Scorer(
        name="symmetry_axes",
        title="Mirror axes of the outline",
        role="wanted",
        ends=("with an irregular outline", "with a mirror-symmetric outline"),
        topic="Outline",
        description="How many axes at right angles the outline is symmetric in: 0, 1 or 2.",
        family="Clinical",
        validation=DISSERTATION,
        measure=lambda: shape.symmetry_axes,
        overlay=lambda: overlays.symmetry,
        needs=MASK,
        kind="ordinal",
    ),
    Scorer(
        name="border",
        title="Border regularity",
        role="wanted",
        ends=("with a ragged border", "with a smooth, round border"),
        topic="Outline",
        description="1 for a round, smooth outline, and lower for a ragged one.",
        family="Clinical",
        validation=EXACT,
        measure=lambda: shape.border,
        overlay=lambda: overlays.outline,
        needs=MASK,
    ),
    Scorer(
        name="color_count",
        title="Strict count of colour traces",
        role="wanted",
        ends=("with traces of few colours", "with traces of many colours"),
        topic="Colours",
        description="How many of six colours occur in the lesion, if only in one pixel.",
        family="Clinical",
        specialised=True,
        validation=DISSERTATION,
        measure=lambda: color.color_count,
        overlay=lambda: overlays.colors,
        needs=BOTH,
        kind="ordinal",
    ),
    Scorer(
        name="structures",
        title="Dermoscopic structures",
        role="wanted",
        ends=("with few structures", "with many structures"),
        description="How many of five annotated structures are present.",
        family="Clinical",
        specialised=True,
        validation="Counts the annotations that you supply.",
        measure=lambda: photo.structures,
        overlay=lambda: overlays.structures,
        needs=(),
        kind="ordinal",
        settings=options.Structures,
        inputs=lambda: inputs.structures,
    ),
    Scorer(
        name="area",
        title="$Region area",
        role="wanted",
        ends=("in smaller ${region}s", "in larger ${region}s"),
        description="The share of the image that the $region covers.",
        family="Clinical",
        validation=EXACT,
        measure=lambda: shape.area,
        overlay=lambda: overlays.outline,
        needs=MASK,
    ),
    Scorer(
        name="relaxed_color_count",
        title="Lenient count of colour traces",
        role="wanted",
        ends=("with traces of few colours", "with traces of many colours"),
        topic="Colours",
        description="The number of colours, with a wider range for each.",
        family="Colour variants",
        specialised=True,
        validation=EXACT,
        measure=lambda: color.relaxed_color_count,
        overlay=lambda: overlays.relaxed_colors,
        needs=BOTH,
        kind="ordinal",
    ),
    Scorer(
        name="hue_variance",
        title="Hue variety",
        role="wanted",
        ends=("in ${region}s of one hue", "in ${region}s of many hues"),
        topic="Colours",
        description="0 for a $region of one hue, and up to 1 for all hues alike.",
        family="Colour variants",
        specialised=True,
        validation=EXACT,
        measure=lambda: color.hue_variance,
        overlay=lambda: overlays.lesion,
        needs=BOTH,
    ),
    Scorer(
        name="color_volume",
        title="Range of shades",
        role="wanted",
        ends=("with a narrow range of shades", "with a wide range of shades"),
        topic="Colours",
        description="The volume that the $region's colours span in RGB space.",
        family="Colour variants",
        specialised=True,
        validation=EXACT,
        measure=lambda: color.color_volume,
        overlay=lambda: overlays.lesion,
        needs=BOTH,
    ),
    Scorer(
        name="ita",
        title="Skin tone",
        subgroup=True,
        role="unwanted",
        ends=("on darker skin", "on lighter skin"),
        topic="Skin colour",
        estimates="Skin tone is estimated from pixels, which light and camera move too.",
        bands={"on dark skin": 10, "on medium skin": 41, "on light skin": float("inf")},
        description="The individual typology angle (ITA) of the skin around the lesion. Higher is lighter.",
        family="Bias",
        specialised=True,
        validation="Tested on generated skin. Lighting and camera move it too, so it is not a Fitzpatrick type.",
        measure=lambda: photo.ita,
        overlay=lambda: overlays.clear_skin,
        needs=BOTH,
    ),
    Scorer(
        name="skin_color",
        title="Colour of the corner",
        role="unwanted",
        ends=("with a lighter corner", "with a darker corner"),
        topic="Skin colour",
        estimates="It is only an estimate of the skin's colour, from pixels.",
        description="The colour of the top-left corner. Higher is darker.",
        family="Bias",
        specialised=True,
        validation="As defined in the dissertation. A shaded corner moves it as much as the skin does.",
        measure=lambda: photo.skin_corner,
        overlay=lambda: overlays.corner,
        finish=lambda: photo.first_component,
    ),
    Scorer(
        name="patch_area",
        title="Coloured patches",
        role="unwanted",
        ends=("without a coloured patch", "with a coloured patch"),
        topic="Patches",
        description="The share of the image under coloured patches.",
        family="Bias",
        specialised=True,
        validation="Exact with patch masks. Detection finds nearly all vivid patches, and misses grey or tiny ones.",
        measure=lambda: photo.patch_area,
        overlay=lambda: overlays.patches,
        settings=options.Patches,
        inputs=lambda: inputs.masks,
    ),
    Scorer(
        name="dark_corners",
        title="Dark corners",
        role="unwanted",
        ends=("without dark corners", "with dark corners"),
        description="How much of the corners is dark, as through a round lens.",
        family="Any image",
        validation=EXACT,
        measure=lambda: photo.dark_corners,
        overlay=lambda: overlays.dark_corners,
    ),
    Scorer(
        name="brightness",
        title="Brightness",
        role="unwanted",
        ends=("in darker images", "in brighter images"),
        description="The mean grey level of the image, from 0 to 1.",
        family="Any image",
        validation=EXACT,
        measure=lambda: photo.brightness,
        overlay=lambda: overlays.grey,
    ),
    Scorer(
        name="contrast",
        title="Contrast",
        ends=("in images of low contrast", "in images of high contrast"),
        description="How much the grey levels of the image vary.",
        family="Any image",
        validation=EXACT,
        measure=lambda: photo.contrast,
        overlay=lambda: overlays.grey,
    ),
    Scorer(
        name="sharpness",
        title="Sharpness",
        ends=("in softer images", "in sharper images"),
        description="The amount of fine detail. Noise and texture raise it too.",
        family="Any image",
        validation=EXACT,
        measure=lambda: photo.sharpness,
        overlay=lambda: overlays.fine_detail,
    ),
    Scorer(
        name="image_size",
        title="Image size",
        role="unwanted",
        ends=("in smaller images", "in larger images"),
        description="The number of pixels, in millions.",
        family="Any image",
        validation=EXACT,
        measure=lambda: frame.image_size,
    ),
    Scorer(
        name="aspect_ratio",
        title="Aspect ratio",
        role="unwanted",
        ends=("in taller images", "in wider images"),
        description="The image's width over its height.",
        family="Any image",
        validation=EXACT,
        measure=lambda: frame.aspect_ratio,
    ),
    Scorer(
        name="padding",
        title="Padding",
        role="unwanted",
        ends=("without padding", "with padding"),
        description="The share of the image in plain bars along its edges.",
        family="Any image",
        validation=EXACT,
        measure=lambda: frame.padding,
        overlay=lambda: overlays.padding,
    ),
    Scorer(
        name="compression",
        title="Compression",
        role="unwanted",
        ends=("in lightly compressed images", "in heavily compressed images"),
        description="How many times smaller the file is than its pixels. Plain pictures compress further.",
        family="Any image",
        validation=EXACT,
        measure=lambda: frame.compression,
    ),
    Scorer(
        name="noise",
        title="Random number",
        role="control",
        ends=("at low random numbers", "at high random numbers"),
        description="Drawn once per group. No model can use it, so it shows what chance looks like.",
        family="Control",
        validation="Random by construction: the only true control.",
        of_ids=ids.noise,
        needs=(),
    ),
    Scorer(
        name="orientation",
        title="Orientation",
        role="control",
        description="The direction of the $region's long axis. Large ones tend to lie along a wide frame.",
        family="Control",
        validation=EXACT,
        measure=lambda: shape.orientation,
        overlay=lambda: overlays.orientation,
        needs=MASK,
        kind="angle:180",
    ),
    Scorer(
        name="random_symmetry",
        title="Symmetry in a random axis",
        role="control",
        ends=("with little symmetry in a random axis", "with much symmetry in a random axis"),
        topic="Outline",
        description="It moves with real symmetry, so it is a weak control.",
        family="Control",
        validation=EXACT,
        measure=lambda: shape.random_symmetry,
        overlay=lambda: overlays.random_axes,
        needs=MASK,
        inputs=lambda: inputs.random_axis,
    ),
    Scorer(
        name="image_number",
        title="Image number",
        role="control",
        ends=("in images with low numbers", "in images with high numbers"),
        description="The number in the image's id. It can follow where it was taken.",
        family="Control",
        validation="Read from the id.",
        of_ids=ids.image_number,
        needs=(),
    ),
    Scorer(
        name="mnist_class",
        title="Digit in the mask",
        role="control",
        description="The digit that a handwriting network sees in the mask. It moves with shape.",
        family="Control",
        validation="Meaningless by design.",
        measure=lambda: digits.mnist_class,
        overlay=lambda: overlays.digit,
        needs=MASK,
        kind="category",
    ),
)

OWN = "Your own definition. Check it against the images."
DEFINABLE = MethodTable(
    "way to define a feature",
    Scorer(
        name="color",
        title="A colour",
        description="Its share or its mean hue, in the image or a part of it.",
        family="Your own",
        validation=OWN,
        measure=lambda: regions.color,
        overlay=lambda: overlays.own_color,
        settings=options.Color,
        inputs=lambda: inputs.keypoints,
    ),
    Scorer(
        name="region",
        title="A region",
        description="The area or the colour of a box, or of part masks.",
        family="Your own",
        validation=OWN,
        measure=lambda: regions.region,
        overlay=lambda: overlays.region,
        settings=options.Region,
        inputs=lambda: inputs.masks,
    ),
    Scorer(
        name="object",
        title="An object",
        description="The area or the position of a category in COCO annotations.",
        family="Your own",
        validation=OWN,
        measure=lambda: objects.measure,
        overlay=lambda: overlays.coco_object,
        needs=(),
        settings=options.Object,
        inputs=lambda: inputs.objects,
    ),
    Scorer(
        name="examples",
        title="By words or example",
        description="Mark a few images that show it, and a few that do not. Words can find them for you.",
        family="Your own",
        validation=OWN,
        settings=options.Examples,
    ),
    Scorer(
        name="rating",
        title="By eye",
        description="Rate a sample of the images yourself, blind to the scores.",
        family="Your own",
        validation="Your own ratings.",
        needs=(),
        settings=options.Rating,
    ),
    Scorer(
        name="formula",
        title="A formula",
        description="Calculate it from other columns.",
        family="Your own",
        validation="Your own formula.",
        needs=(),
        kind=None,
        settings=options.Formula,
    ),
)


def _plugins() -> list[Scorer]:
    taken = {*DEFINABLE, *(scorer.name for scorer in BUILT_IN)}
    return [
        Scorer(
            name=point.name,
            title=point.name,
            description=f"From the package {point.dist.name if point.dist else point.module}.",
            plugin=point.load,
            family="Your own",
            validation="Written outside FeatureUse.",
            kind=None,
            version=f"{point.value} {point.dist.version if point.dist else ''}",
        )
        for point in entry_points(group=PLUGINS)
        if point.name not in taken
    ]


SCORERS = MethodTable("scorer", *BUILT_IN, *_plugins())


def scorer_named(name: str) -> Scorer:
    return DEFINABLE[name] if name in DEFINABLE else SCORERS.pick(name)


def of_function(name: str, function: Callable[..., object]) -> Scorer:
    return Scorer(
        name=name, title=name, description="", family="Your own", validation="", kind=None, plugin=lambda: function
    )
