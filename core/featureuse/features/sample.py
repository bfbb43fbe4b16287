"""One image as scorers see it. Everything is decoded or derived on first use, and once."""

from collections.abc import Callable
from typing import Any, TypeVar

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse._base.lazy import cached_property
from featureuse.data.images import read_image, read_mask
from featureuse.features.detection.lesion import segment

T = TypeVar("T")
SMALLEST_LESION = 16  # pixels


class Missing(Exception):
    """This sample has no value for a scorer. The message says why."""


class Sample:
    def __init__(
        self, id: str, image_path: str | None, mask_path: str | None = None, *, find_lesion: bool = False
    ) -> None:
        self.find_lesion = find_lesion
        self.id, self.image_path, self.mask_path = id, image_path, mask_path
        self._derived: dict[Callable[[Sample], Any], Any] = {}

    def edited(self, image: Pixels) -> "Sample":
        """With other pixels, and the same mask."""
        other = Sample(self.id, self.image_path, self.mask_path, find_lesion=self.find_lesion)
        vars(other)["image"] = image
        if not self.find_lesion:  # a lesion that was found is found again, and one that was drawn stays
            vars(other).update(
                {name: vars(self)[name] for name in ("drawn_mask", "outlines", "mask") if name in vars(self)}
            )
        return other

    def once(self, derive: Callable[["Sample"], T]) -> T:
        """`derive(self)`, shared by the scorers that need it."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    @cached_property
    def image(self) -> Pixels:
        """(H, W, 3), RGB."""
        if self.image_path is None:
            raise Missing("No image has this id. Add it to the image folder.")
        return np.asarray(read_image(self.image_path))

    @cached_property
    def drawn_mask(self) -> Pixels:
        if self.find_lesion:
            if not (found := segment(self.image)).any():
                raise Missing("No lesion was found in the image. Supply masks.")
            return found
        if self.mask_path is None:
            raise Missing("No mask has this id. Add it to the mask folder.")
        return read_mask(self.mask_path).view(np.uint8)

    @cached_property
    def outlines(self) -> list[np.ndarray]:
        """The outer contour of each part of the mask as (points, 1, 2), largest first."""
        mask = self.drawn_mask
        area = cv2.countNonZero(mask)
        if area < SMALLEST_LESION:
            raise Missing("The mask is empty, or only a few pixels. Draw the region in white on black.")
        frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
        if frame.all() and area < 0.99 * mask.size:
            raise Missing("The mask looks inverted. Draw the region in white on black.")
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        return sorted(contours, key=cv2.contourArea, reverse=True)

    @cached_property
    def mask(self) -> Pixels:
        """The lesion as 0 and 1, holes filled, on the mask's own pixels."""
        return cv2.drawContours(self.drawn_mask.copy(), self.outlines, -1, 1, cv2.FILLED)

    @cached_property
    def shape(self) -> Pixels:
        """The mask, where it has an outline to measure."""
        if cv2.countNonZero(self.mask) > 0.99 * self.mask.size:
            raise Missing("The mask fills the frame, so there is no outline to measure.")
        return self.mask

    @cached_property
    def moments(self) -> dict[str, float]:
        return cv2.moments(self.shape, binaryImage=True)

    @cached_property
    def centroid(self) -> tuple[float, float]:
        return self.moments["m10"] / self.moments["m00"], self.moments["m01"] / self.moments["m00"]

    @cached_property
    def image_mask(self) -> Pixels:
        """The mask on the image's pixels."""
        return resized_mask(self.mask, *self.image.shape[:2])

    @cached_property
    def lesion_rgb(self) -> Pixels:
        """(1, pixels, 3)."""
        # As one 32-bit number each, pixels are picked several times faster.
        packed = cv2.cvtColor(self.image, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0][self.image_mask.view(bool)]
        if not len(packed):
            raise Missing("The mask covers no whole pixel of the image. Use a larger image.")
        return cv2.cvtColor(packed.view(np.uint8).reshape(1, -1, 4), cv2.COLOR_RGBA2RGB)


def resized_mask(mask: Pixels, height: int, width: int) -> Pixels:
    if mask.shape == (height, width):
        return mask
    smooth = cv2.INTER_AREA if height < len(mask) else cv2.INTER_LINEAR
    return (cv2.resize(mask * 255, (width, height), interpolation=smooth) > 127).view(np.uint8)
