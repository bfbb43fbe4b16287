"""What stands around the matrix, in words."""

import pandas as pd

from featureuse.independence.methods import TESTS
from featureuse.study.results import Results
from featureuse.usage.answer import Answer
from featureuse.usage.question import Rules
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BESIDE = {"unfiltered": "Without the filter", "unconditional": "Without conditioning on the label"}
BLIND_FROM = 0.5  # the detectable correlation from which "no evidence" says next to nothing


def nothing_used(verdicts: pd.DataFrame) -> str:
    if (verdicts["verdict"] == NOT_TESTABLE).all():
        return f"Nothing could be tested. {verdicts['note'].iloc[0]}"
    unseen = gaps(verdicts) or "A weak reliance can go unseen: each cell says how weak."
    return f"There is no evidence that any of these features is used. {unseen}"


def gaps(verdicts: pd.DataFrame) -> str:
    """How many cells say nothing either way."""
    counts = {
        "cannot be tested": (verdicts["verdict"] == NOT_TESTABLE).sum(),
        "could have missed even a very strong link, for lack of rows": (verdicts["detectable"] >= BLIND_FROM).sum(),
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return f"Of {len(verdicts):,} cells, {' and '.join(parts)}." if parts else ""


def tally(verdicts: pd.DataFrame) -> str:
    return f"{(verdicts['verdict'] == USED).sum():,} of {len(verdicts):,} cells are used. {gaps(verdicts)}".strip()


def circumstances(results: Results) -> str:
    notes = list(results.audit.verdicts["trained_on"].unique())
    if not (data := results.state.settings.data).images and data.inputs_cause_label is None:
        notes.append(
            "If the model's inputs cause the label, as risk factors do, a column that it never received can look used."
        )
    if results.variants_tried > 1:
        notes.append(f"{results.variants_tried} variants of the analysis have been tried in this study.")
    return " ".join([*notes, results.about_copies]).strip()


def votes(found: Answer) -> dict[tuple[str, str], str]:
    tests = found.tests.dropna(subset="p_value")
    marks = (tests["p_value"] <= found.rules.alpha).map({True: "✓", False: "✗"})
    return dict(marks.groupby([tests["prediction"], tests["feature"]]).agg("".join))


def about_votes(rules: Rules) -> str:
    order = ", ".join(TESTS[name].title for name in rules.tests)
    return f"A mark per test, in the order {order}: ✓ finds a dependence, ✗ does not. Coloured cells have a majority."
