"""Studies that are generated on the spot, with a known answer."""

from featureuse._base.methods import Method, MethodTable

# An example's code takes a folder and a progress callback, and returns the study that it wrote there.
EXAMPLES = MethodTable(
    "example",
    Method(
        name="lesions",
        title="Skin lesions with a shortcut",
        description=(
            "Generated lesion images and two small networks. One was trained on images in which a coloured patch "
            "gives the diagnosis away."
        ),
        code="featureuse.examples.lesions:build",
    ),
    Method(
        name="birds",
        title="Sparrows and their yellow lores",
        description=(
            "Generated birds and two small networks. Features that are defined by a colour between keypoints show "
            "which of them looks where a field guide would."
        ),
        code="featureuse.examples.birds:build",
    ),
)
