"""Segmenting a lesion: the central region whose colour departs from the skin around it."""

import cv2
import numpy as np

from featureuse._base.arrays import Bools, Pixels
from featureuse.features.detection.artefacts import uncovered, without_hair
from featureuse.features.detection.grid import centred_coordinates, disc, enlarge, grow, shrink, to_lab

LEAST_VISIBLE = 0.05  # share of the image
RIM_SHARE = 0.3  # the outermost share of what is visible is taken for skin
LAB_WEIGHTS = np.array([1, 1, 1.5], np.float32)  # faint pigment shows mostly as yellowness
FAINTEST = 2.5  # contrast, in CIELAB units
# People draw an outline where the pigment has faded, which lies beyond the steepest part of the edge.
LEVEL = 0.9  # of Otsu's threshold
MARGIN = 0.04  # of the lesion's radius


def segment(image: Pixels) -> Pixels:
    """The main lesion in an RGB image, as 0 and 1. All 0 where nothing stands out from the skin."""
    small = shrink(image)
    visible = uncovered(small)
    if visible.mean() < LEAST_VISIBLE:
        return np.zeros(image.shape[:2], np.uint8)
    radius = np.hypot(*centred_coordinates(small.shape))
    rim = visible & (radius >= np.quantile(radius[visible], 1 - RIM_SHARE))
    contrast = _contrast(to_lab(cv2.medianBlur(without_hair(small), 5)), rim, visible)
    centrality = np.exp(-2 * radius**2) * visible
    level = max(LEVEL * _otsu(contrast, centrality), FAINTEST)
    lesion = _main_part(contrast > level, evidence=contrast**2 * centrality**3)
    lesion = grow(lesion, round(MARGIN * np.sqrt(lesion.sum() / np.pi))) & visible
    return enlarge(cv2.GaussianBlur(lesion.astype(np.float32), (0, 0), 2), image)


def _contrast(lab: np.ndarray, rim: Bools, visible: Bools) -> np.ndarray:
    change = lab - _skin_color(lab, rim)
    # Being lighter than the rim does not count: the lamp is brightest in the middle.
    change[..., 0] = np.minimum(change[..., 0], 0)
    return cv2.GaussianBlur(np.sqrt(change**2 @ LAB_WEIGHTS**2) * visible, (0, 0), 1.5)


def _skin_color(lab: np.ndarray, rim: Bools) -> np.ndarray:
    """What each pixel would look like without a lesion: a tilt and a radial falloff, fitted to the rim."""
    x, y = centred_coordinates(lab.shape)
    terms = np.stack([np.ones_like(x), x, y, x * x + y * y - 1], axis=2)
    design, colors = terms[rim][::3], lab[rim][::3]
    misfit = np.linalg.norm(colors - np.median(colors, axis=0), axis=1)
    for _ in range(3):
        # The lesion may reach into the rim, so the worst quarter is left out.
        kept = misfit <= np.quantile(misfit, 0.75)
        # A narrow rim says little about the middle, so the slopes are shrunk.
        ridge = kept.sum() * np.diag([0, 0.01, 0.01, 0.01])
        weights = np.linalg.solve(design[kept].T @ design[kept] + ridge, design[kept].T @ colors[kept])
        misfit = np.linalg.norm(colors - design @ weights, axis=1)
    return terms @ weights.astype(np.float32)


def _otsu(contrast: np.ndarray, weights: np.ndarray) -> float:
    # On a linear scale, the split would often fall between a lesion's dark core and the rest of it.
    power = 0.7
    counts, edges = np.histogram(contrast**power, 64, (0, max(contrast.max(), FAINTEST) ** power), weights=weights)
    below, total = np.cumsum(counts), np.cumsum(counts * edges[1:])
    between = (total[-1] * below - total * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1e-3)
    return float(edges[1 + between[:-1].argmax()] ** (1 / power))


def _main_part(marked: Bools, evidence: np.ndarray) -> Pixels:
    """The connected part with the most evidence, with its inlets and holes filled."""
    opened = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_OPEN, disc(2))
    count, parts = cv2.connectedComponents(opened)
    if count == 1:
        return opened
    totals = np.bincount(parts.ravel(), evidence.ravel())
    part = cv2.morphologyEx((parts == 1 + totals[1:].argmax()).view(np.uint8), cv2.MORPH_CLOSE, disc(5))
    outlines, _ = cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(part, outlines, -1, 1, cv2.FILLED)
