"""The audit's findings in the order in which they are told."""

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


def by_prominence(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Strongest first. Where one probability rises, the others fall about as much, and the rise is what explains it."""
    return verdicts.loc[
        (verdicts["strength"] + 0.05 * (verdicts["direction"] == "positive"))
        .sort_values(ascending=False, kind="stable")
        .index
    ]


def circumstances(results: Results) -> str:
    notes, filters = list(results.audit.verdicts["trained_on"].unique()), results.state.filters
    if not (data := results.state.settings.data).images and data.inputs_cause_label is None:
        notes.append(
            "If the model's inputs cause the label, as risk factors do, a column that it never received can look used."
        )
    if filters:
        notes.append(f"Only rows with {' and '.join(map(str, filters))} are tested.")
    if results.variants_tried > 1:
        notes.append(f"{results.variants_tried} variants of the analysis have been tried in this study.")
    return " ".join([*notes, results.about_copies]).strip()


def first_cell(verdicts: pd.DataFrame) -> tuple[str, str]:
    """The strongest use that is not known to be wanted."""
    ranked = by_prominence(verdicts).assign(
        used=verdicts["verdict"] == USED, unwanted=verdicts["role"].isin(["unwanted", ""])
    )
    first = ranked.sort_values(["used", "unwanted"], ascending=False, kind="stable").iloc[0]
    return first["prediction"], first["feature"]


def _used_strength(verdicts: pd.DataFrame) -> pd.Series:
    return verdicts["strength"].where(verdicts["verdict"] == USED, 0)


def strongest_scores(verdicts: pd.DataFrame, most: int) -> list[str]:
    return _used_strength(verdicts).groupby(verdicts["prediction"], sort=False).max().nlargest(most).index.to_list()


def strongest_first(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The matrix's rows, its models and their scores, each by its strongest cell."""
    keys: dict[str, pd.Series] = {}
    for name in ("feature", "model", "prediction"):
        keys |= {
            f"{name} peak": -_used_strength(verdicts).groupby(verdicts[name]).transform("max"),
            name: verdicts[name],
        }
    return verdicts.loc[pd.DataFrame(keys).sort_values(list(keys)).index]


def votes(found: Answer) -> dict[tuple[str, str], str]:
    tests = found.tests.dropna(subset="p_value")
    marks = (tests["p_value"] <= found.rules.alpha).map({True: "✓", False: "✗"})
    return dict(marks.groupby([tests["prediction"], tests["feature"]]).agg("".join))


def about_votes(rules: Rules) -> str:
    order = ", ".join(TESTS[name].title for name in rules.tests)
    return f"A mark per test, in the order {order}: ✓ finds a dependence, ✗ does not. Coloured cells have a majority."
