"""A stress test's rates, edit by edit and in words."""

import pandas as pd

from featureuse._base.errors import counted
from featureuse.data.names import joined, uncapitalised
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.stopping import BEYOND, WITHIN
from featureuse.usage.sentences import Row, in_points, percent

WORST_FIRST = (BEYOND, UNDECIDED, WITHIN)
NOT_COUNTED = ("harmless", "wanted", "excused")  # a model should answer to a change of what it is meant to use


def by_edit(rates: pd.DataFrame) -> pd.DataFrame:
    """For each model and edit, the row that stands for it: the worst of its directions and measures."""
    judged = rates[rates["judged"].astype(bool)]
    order = judged.assign(rank=judged["evidence"].map(WORST_FIRST.index)).sort_values(["rank", "change"], kind="stable")
    return order.drop_duplicates(["model", "decision", "edit", "how"]).drop(columns="rank")


def counting(rates: pd.DataFrame) -> pd.DataFrame:
    """Of `by_edit`, those that count among the criteria."""
    edits = by_edit(rates)
    return edits[~edits["role"].isin(NOT_COUNTED)]


def fixable(rates: pd.DataFrame) -> list[tuple[str, str]]:
    """The `edit` and `how` of each thing that breaks it, the worst first."""
    broken = (edits := counting(rates))[edits["evidence"] == BEYOND].drop_duplicates("edit")
    return list(zip(broken["edit"], broken["how"], strict=True))


def _effect(row: Row) -> str:
    side = "case" if row["measure"] == "sensitivity" else "other"
    return f"{row['measure']} {percent(row['before'])} → {percent(row['value'])} in {counted(row['images'], side)}"


def named(edits: pd.DataFrame, most: int, *, effects: bool = True) -> str:
    """A missed case weighs more than a false alarm, so where effects are told, those on the sensitivity lead."""
    if effects:
        edits = edits.sort_values("measure", key=lambda measures: measures != "sensitivity", kind="stable")
    rows = edits.head(most).to_dict("records")
    parts = [uncapitalised(row["title"]).replace(",", "") + (f" ({_effect(row)})" if effects else "") for row in rows]
    return joined(parts + ([counted(len(edits) - most, "more edit")] if len(edits) > most else []))


def breaks(rates: pd.DataFrame, margin: float, most: int = 2) -> str:
    """Of one model and decision."""
    edits = counting(rates)
    broken, open_, held = (edits[edits["evidence"] == evidence] for evidence in WORST_FIRST)
    texts = [f"It breaks under {named(broken, most)}."] if len(broken) else []
    if len(excused := by_edit(rates).query("role == 'excused' and evidence == @BEYOND")):
        texts.append(f"It {'also ' * bool(texts)}breaks under {named(excused, most)}, which you have left out.")
    if not len(broken) and len(losing := open_[open_["high"] < 0]):
        texts.append(f"It may break under {named(losing, most)}.")
        open_ = open_.drop(losing.index)
    if len(held):
        texts.append(f"It withstands {named(held, most, effects=False)}, within {in_points(margin)}.")
    if len(open_):
        texts.append(
            f"Undecided: {named(open_, most, effects=False) if most > 2 or not texts else counted(len(open_), 'edit')}."
        )
    return " ".join(texts) or "None of the edits that were tried counts against it."


def of_edit(rates: pd.DataFrame, margin: float) -> str:
    """Of one edit, one model and one decision."""
    verdict, limit = by_edit(rates).iloc[0], in_points(margin)
    leads = {
        BEYOND: f"it loses more than {limit}",
        WITHIN: f"it is shown to lose less than {limit}",
        UNDECIDED: f"these images cannot tell whether it loses more than {limit}",
    }
    texts = [f"{verdict['title']}: {leads[verdict['evidence']]}."]
    for _, rows in rates[rates["judged"].astype(bool)].groupby("strength"):
        size = rows["size"].iloc[0]
        effects = joined([_with_interval(row) for row in rows.to_dict("records")])
        texts.append(f"With the edit ({size}), {effects}." if size else f"With the edit, {effects}.")
    if verdict["evidence"] == UNDECIDED and verdict["high"] < -margin:
        texts.append("That is probably too much. But many edits are tried, so one must lie further out to fail it.")
    if verdict["role"] == "wanted":
        texts.append("It should use this feature, so that does not count against it.")
    return " ".join(texts)


def _with_interval(row: Row) -> str:
    side = "case" if row["measure"] == "sensitivity" else "other image"
    if not row["images"]:
        return f"no {side} could be edited"
    low, high = (f"{round(100 * row[end]):+d}" for end in ("low", "high"))
    return (
        f"{row['measure']} goes from {percent(row['before'])} to {percent(row['value'])} in "
        f"{counted(row['images'], side)} ({low} to {high} points)"
    )


def legend(margin: float) -> str:
    return (
        f"✗ shown to lose more than {in_points(margin)} of sensitivity or specificity. ✓ shown to lose less. "
        "? undecided. "
        "The number is the larger loss, in points, at the strongest edit in either direction. No filter applies. An "
        "edited image can be unlike any real one, and the model may react to that."
    )
