"""The table of analyses. docs/api.md lists their options and results."""

from typing import Any

from featureuse._base.methods import MethodTable
from featureuse.analyses.attacking import attack, resemblance, tau0
from featureuse.analyses.comparing import agreement, classes, differences, robustness
from featureuse.analyses.confirming import intervention, stress_test, tcav
from featureuse.analyses.discovering import drsa, maximise, near_copies, neighbours, saliency_check, scan, search, spray
from featureuse.analyses.fixing import baseline, checkpoints, comparison, debias
from featureuse.analyses.forecasting import forecast, invited, what_if
from featureuse.analyses.kind import Kind
from featureuse.experiments import analysis as experiment

KINDS: MethodTable[Kind[Any]] = MethodTable(
    "analysis",
    scan.KIND,
    search.KIND,
    near_copies.KIND,
    saliency_check.KIND,
    drsa.KIND,
    spray.KIND,
    neighbours.KIND,
    maximise.KIND,
    tcav.KIND,
    stress_test.KIND,
    intervention.KIND,
    forecast.KIND,
    what_if.KIND,
    invited.KIND,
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
    experiment.KIND,
)
