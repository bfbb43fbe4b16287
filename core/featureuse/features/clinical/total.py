"""The total dermoscopy score."""

from featureuse.features.clinical.asymmetry import asymmetry
from featureuse.features.clinical.border import border_segments
from featureuse.features.clinical.colors import clinical_color_count
from featureuse.features.sample import Sample


def abcd_score(sample: Sample) -> float:
    """From 0.5 to 6.4. The rule's D, its five structures, is left out, so its cut-offs do not apply."""
    return round(1.3 * asymmetry(sample) + 0.1 * border_segments(sample) + 0.5 * clinical_color_count(sample), 1)
