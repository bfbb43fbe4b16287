"""The table of analyses. docs/study-format.md lists their options."""

from dataclasses import dataclass

from featureuse._base.methods import Method, MethodTable
from featureuse.explain.methods import LACKS
from featureuse.study.analyses import options as o
from featureuse.study.settings import Model


@dataclass(frozen=True, kw_only=True)
class Kind(Method):
    """Its code takes a `Task` and the options, and returns blocks."""

    options: type[o.Options]
    subject: tuple[str, ...] = ("target",)  # a study keeps one analysis of a model for each value of these options
    needs: str | None = "layers"  # of the model
    all_features: bool = False  # whether its result depends on every feature, and on how they are tested
    version: int = 1

    def obstacle(self, model: Model | None) -> str | None:
        if self.needs is None or (model and self.needs in model.abilities):
            return None
        return f"{self.title} needs {LACKS[self.needs if model and model.abilities else 'images']}."


def _kind(name: str, title: str, description: str, code: str, options: type[o.Options], **fields: object) -> Kind:
    code = f"featureuse.study.analyses.{code}"
    return Kind(name=name, title=title, description=description, code=code, options=options, **fields)  # type: ignore[arg-type]


KINDS = MethodTable(
    "analysis",
    _kind(
        "saliency_check",
        "Saliency check",
        "How much of each map lies on the lesion, and whether it changes once the weights are shuffled.",
        "looking:saliency_check",
        o.SaliencyCheck,
        needs="images",
    ),
    _kind(
        "drsa",
        "Concepts (DRSA)",
        "Splits the evidence for a class into a few concepts, each with its images.",
        "discovery:concepts",
        o.Concepts,
    ),
    _kind(
        "spray",
        "Clusters (SpRAy)",
        "Groups images whose heatmaps look alike.",
        "discovery:clusters",
        o.Clusters,
        needs="images",
    ),
    _kind(
        "neighbours",
        "Nearest examples",
        "The images that the model finds most like a given one.",
        "looking:neighbours",
        o.Neighbours,
        subject=(),
    ),
    _kind(
        "maximise",
        "Activation maximisation",
        "An image drawn to drive a class or a channel.",
        "looking:maximise",
        o.Maximise,
    ),
    _kind(
        "tcav",
        "TCAV",
        "Whether the score rises along the feature's direction inside the network.",
        "confirming:tcav",
        o.Tcav,
        subject=("target", "feature"),
    ),
    _kind(
        "intervention",
        "Intervention",
        "Changes one thing in each image, and measures what that does to the score.",
        "confirming:intervention",
        o.Intervention,
        subject=("target", "edit"),
        needs=None,
    ),
    _kind(
        "attack",
        "Attack",
        "Changes correctly classified images until the model's decision changes.",
        "attacking:attack",
        o.Attack,
        subject=("method",),
        needs="images",
    ),
    _kind(
        "tau0",
        "τ⁰",
        "How far an image must move towards one of another class before the decision changes. It puts an attack's "
        "size in proportion.",
        "attacking:tau0",
        o.TauZero,
        subject=(),
        needs="images",
    ),
    _kind(
        "resemblance",
        "ℜ",
        "Trains a fresh model, F_A, on adversarial examples labelled with their target. If it then classifies clean "
        "images, the examples resemble that class.",
        "resembling:resemblance",
        o.Resemblance,
        subject=("sweep",),
        needs="gradients",
    ),
    _kind(
        "debias",
        "Debiasing",
        "Retrains the model in several ways, and compares them on rows kept for validation.",
        "debiasing:debias",
        o.Debiasing,
        subject=("feature",),
    ),
    _kind(
        "comparison",
        "Before and after",
        "A retrained model beside its original, on the test rows.",
        "comparing:comparison",
        o.Comparison,
        subject=(),
        needs="images",
        all_features=True,
    ),
    _kind(
        "baseline",
        "Baseline",
        "Trains a first model on your images, from a pretrained network.",
        "baseline:baseline",
        o.Baseline,
        subject=(),
        needs=None,
    ),
    _kind(
        "checkpoints",
        "During training",
        "Each feature's strength in each checkpoint of one training run.",
        "comparing:checkpoints",
        o.Checkpoints,
        all_features=True,
    ),
    Kind(
        name="experiment",
        title="Published experiment",
        description="One of the dissertation's experiments, repeated.",
        code="featureuse.study.experiments:run",
        options=o.Experiment,
        subject=("name",),
        needs=None,
    ),
)
