"""The table of analyses. docs/api.md lists their options and results. `experiments` adds its own."""

from typing import Any

from featureuse._base.methods import MethodTable
from featureuse.analyses import (
    agreement,
    attack,
    baseline,
    checkpoints,
    classes,
    comparison,
    debias,
    differences,
    drawing,  # noqa: F401  (it registers how each result is drawn)
    drsa,
    intervention,
    maximise,
    near_copies,
    neighbours,
    resemblance,
    robustness,
    saliency_check,
    scan,
    spray,
    tau0,
    tcav,
)
from featureuse.analyses.kind import Kind

KINDS: MethodTable[Kind[Any]] = MethodTable(
    "analysis",
    scan.KIND,
    near_copies.KIND,
    saliency_check.KIND,
    drsa.KIND,
    spray.KIND,
    neighbours.KIND,
    maximise.KIND,
    tcav.KIND,
    intervention.KIND,
    attack.KIND,
    tau0.KIND,
    resemblance.KIND,
    debias.KIND,
    comparison.KIND,
    baseline.KIND,
    checkpoints.KIND,
    differences.KIND,
    agreement.KIND,
    classes.KIND,
    robustness.KIND,
)
