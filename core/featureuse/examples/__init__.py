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
)
