"""The table of attacks. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Method, MethodTable

if TYPE_CHECKING:
    from torch import Tensor

    from featureuse.adversarial import attacks
    from featureuse.adversarial.goal import Goal
else:
    attacks = LazyModule("featureuse.adversarial.attacks")


@dataclass(frozen=True, kw_only=True)
class Attack(Method[Callable[["Goal", "Tensor", float], "Tensor"]]):
    """Its code takes a goal, pixels and a size, and returns pixels. Sizes are in 1/255."""

    needs: str = "gradients"
    size: float | None = None  # the default limit on any pixel's change. Without one, it seeks the shortest change


ATTACKS = MethodTable(
    "attack",
    Attack(
        name="pgd",
        title="PGD",
        description="Several gradient steps within a limit on each pixel. The usual choice.",
        load=lambda: attacks.pgd,
        size=4,
    ),
    Attack(
        name="fgsm",
        title="FGSM",
        description="One gradient step. Quick and weak.",
        load=lambda: attacks.fgsm,
        size=4,
    ),
    Attack(
        name="deepfool",
        title="DeepFool",
        description="Steps to the nearest decision boundary.",
        load=lambda: attacks.deepfool,
    ),
    Attack(
        name="carlini_wagner",
        title="Carlini-Wagner",
        description="Optimises for the shortest change. Slow.",
        load=lambda: attacks.carlini_wagner,
    ),
    Attack(
        name="lbfgs",
        title="L-BFGS",
        description="The first published attack: weighs the change's length against the loss. Slow.",
        load=lambda: attacks.lbfgs,
    ),
    Attack(
        name="one_pixel",
        title="One pixel",
        description="Searches for one pixel to recolour. Needs no gradients. Slow.",
        load=lambda: attacks.one_pixel,
        size=255,
        needs="images",
    ),
)
