"""Studies that are generated on the spot, with a known answer."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Method, MethodTable
from featureuse._base.progress import Progress
from featureuse.storage.folder import StudyFolder

if TYPE_CHECKING:
    from featureuse.examples import birds as bird_example
    from featureuse.examples import lesions as lesion_example
else:
    bird_example, lesion_example = LazyModule(f"{__name__}.birds"), LazyModule(f"{__name__}.lesions")

# Its code takes a folder, a progress callback and a seed, and returns the study that it wrote there.
EXAMPLES: MethodTable[Method[Callable[[Path, Progress, int], StudyFolder]]] = MethodTable(
    "example",
    Method(
        name="lesions",
        title="Skin lesions with a shortcut",
        description=(
            "Generated lesion images and two small networks. One was trained on images in which a coloured patch "
            "gives the diagnosis away."
        ),
        load=lambda: lesion_example.build,
    ),
    Method(
        name="birds",
        title="Sparrows and their yellow lores",
        description=(
            "Generated birds and two small networks. Features that are defined by a colour between keypoints show "
            "which of them looks where a field guide would."
        ),
        load=lambda: bird_example.build,
    ),
)
