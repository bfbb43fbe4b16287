"""What the errors of a feature by example leave of a verdict, and of a pass of the gate."""

from collections.abc import Mapping

import pandas as pd

from featureuse.evaluation.estimates import Check, errors_behind
from featureuse.usage.question import Question
from featureuse.usage.verdicts import NOT_TESTABLE, USED

UNSETTLED = "The score goes with the estimate"


def _cure(check: Check, errors: float) -> str:
    if needed := check.needed_for(errors):
        return f"A random check of {needed} {'more ' if check.images else ''}images would decide it, if they hold up."
    return "Mark the images that teach it most, or rate a sample by eye."


def without_doubtful(verdicts: pd.DataFrame, question: Question, checks: Mapping[str, Check]) -> pd.DataFrame:
    """An estimate's errors follow the look of an image, as a score does. So a link that they could make is none."""
    verdicts = verdicts.copy()
    for cell in verdicts[(verdicts["verdict"] == USED) & verdicts["feature"].isin(checks)].itertuples():
        check = checks[cell.feature]
        if (errors := errors_behind(cell.strength_low, question.features[cell.feature].values)) <= check.errors:
            note = (
                f"{UNSETTLED} (strength {cell.strength:.2f}), but the estimate's own errors "
                f"could explain that. {_cure(check, errors)}"
            )
            verdicts.loc[cell.Index, ["verdict", "direction", "note"]] = NOT_TESTABLE, "", note
    return verdicts


def could_hide(check: Check, bound: float, tolerance: float) -> str:
    """Errors weaken a link by about their share. Empty where it would be under the tolerance all the same."""
    if (errors := 1 - bound / tolerance) > check.errors:
        return ""
    return f"The estimate's errors could hide a link beyond the tolerance. {_cure(check, errors)}"
