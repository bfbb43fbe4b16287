"""The table of attacks. Nothing here imports torch."""

from dataclasses import dataclass

from featureuse._base.methods import Method, MethodTable


@dataclass(frozen=True, kw_only=True)
class Attack(Method):
    """Its code takes a `Goal`, pixels and a size, and returns pixels. Sizes are in 1/255."""

    needs: str = "gradients"
    size: float | None = None  # the default limit on any pixel's change. Without one, it seeks the shortest change

    @property
    def limit(self) -> str:
        return "Largest change of a pixel, /255" if self.size else "Largest length of the change, /255"


def _attack(name: str, title: str, description: str, size: float | None = None, needs: str = "gradients") -> Attack:
    return Attack(
        name=name,
        title=title,
        description=description,
        code=f"featureuse.adversarial.attacks:{name}",
        size=size,
        needs=needs,
    )


ATTACKS = MethodTable(
    "attack",
    _attack("pgd", "PGD", "Several gradient steps within a limit on each pixel. The usual choice.", 4),
    _attack("fgsm", "FGSM", "One gradient step. Quick and weak.", 4),
    _attack("deepfool", "DeepFool", "Steps to the nearest decision boundary."),
    _attack("carlini_wagner", "Carlini-Wagner", "Optimises for the shortest change. Slow."),
    _attack("lbfgs", "L-BFGS", "The first published attack: weighs the change's length against the loss. Slow."),
    _attack("one_pixel", "One pixel", "Searches for one pixel to recolour. Needs no gradients. Slow.", 255, "images"),
)
