"""An assessment in words, and as the table that is handed out. `condition` is what the decision looks for."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from featureuse._base.errors import counted
from featureuse.data.labels import Labels
from featureuse.data.names import joined
from featureuse.evaluation.assessment import CHANGES, Assessment
from featureuse.evaluation.criteria import MET, NOT_MET, UNDECIDED, WITH_LIMITS, rounded_up
from featureuse.usage.sentences import Row, in_points, percent, percent_interval, with_interval

COLUMNS = ["subgroup", "measure", "value", "low", "high", "n", "patients", "kind", "floor", "evidence", "needed"]
TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "flagged": "Share flagged",
    "prevalence": "Prevalence",
    "assumed_prevalence": "Assumed prevalence",
    "auc": "AUC",
    "observed_over_expected": "Observed over expected",
    "calibration_slope": "Calibration slope",
    "sensitivity_change": "Change in sensitivity",
    "specificity_change": "Change in specificity",
}
NOT_SHARES = ("auc", "observed_over_expected", "calibration_slope")
VERSION_OUTCOMES = {MET: "No worse", WITH_LIMITS: "No worse, with limits", NOT_MET: "Worse", UNDECIDED: "Undecided"}
FEW = 0.9  # a rate from here up is never called 'only'
VAGUE = 0.3  # the width of a subgroup's interval from which it has too few cases to tell. A convention


def as_public(found: Assessment) -> pd.DataFrame:
    return found.table[COLUMNS]


def figure(measure: str, value: float) -> str:
    if measure in CHANGES:
        return "" if pd.isna(value) else f"{round(100 * value):+d}"
    return f"{value:.2f}" if measure in NOT_SHARES else percent(value)


def with_bounds(row: Row) -> str:
    ends = row["value"], row["low"], row["high"]
    if row["measure"] in CHANGES:
        return "" if pd.isna(ends[0]) else "{} ({} to {})".format(*(figure(row["measure"], end) for end in ends))
    return with_interval(*ends, ".2f") if row["measure"] in NOT_SHARES else percent_interval(*ends)


def floors_in_words(floors: Mapping[str, float]) -> str:
    return joined(
        [
            f"an AUC of {floor:g}" if name == "auc" else f"{100 * floor:g}% {_named(name)}"
            for name, floor in floors.items()
        ]
    )


def _named(measure: str) -> str:
    return TITLES[measure] if TITLES[measure].isupper() else TITLES[measure].lower()


def _does(row: Row, condition: str, *, bounds: bool = False, only: bool = False) -> str:
    """To follow 'it'."""
    value = with_bounds(row) if bounds else figure(row["measure"], row["value"])
    value = f"only {value}" if only and row["value"] < FEW else value
    is_diagnosis = row["kind"] == "diagnosis"
    cases, where = (row["phrase"], "") if is_diagnosis else (condition, row["phrase"])
    if (measure := row["measure"]) in CHANGES:
        where = where or "overall"
        among = f"among {cases} cases" if is_diagnosis else where
        size = f"{value} points" if bounds else in_points(abs(row["value"]))
        verb = "changes by" if bounds else "loses" if row["value"] < 0 else "gains"
        return f"{verb} {size} {'in' if bounds else 'of'} {CHANGES[measure]} {among}".strip()
    told = {
        "sensitivity": f"finds {value} of {cases} cases",
        "specificity": f"clears {value} of the others",
        "ppv": f"is right in {value} of its alerts",
        "npv": f"is right in {value} of those that it clears",
        "auc": f"has an AUC of {value}",
    }
    return f"{told[measure]} {where}".strip()


def _side(measure: str, condition: str) -> str:
    sides = {"sensitivity": f"{condition} case", "specificity": "other case", "ppv": "alert", "npv": "cleared case"}
    return sides.get(CHANGES.get(measure, measure), "row")


def _rows(table: pd.DataFrame) -> list[Row]:
    return list(table.to_dict("records"))


def failures(found: Assessment) -> pd.DataFrame:
    """For each measure in turn, the plainest first. Where all rows fail, a subgroup must be worse still."""
    parts = []
    for measure in found.limits:
        overall, worst = found.overall.loc[[measure]], found.worst(measure)
        failed = worst[worst["evidence"] == NOT_MET]
        if overall["evidence"].item() == NOT_MET:
            failed = pd.concat([overall, failed[failed["clear"]]])
        parts.append(failed.assign(turn=range(len(failed))))
    return pd.concat(parts, ignore_index=True).sort_values("turn", kind="stable")


def lacking(found: Assessment) -> pd.DataFrame:
    """A row for each group that is not shown to meet its floors: those that seem to miss one first."""
    rows = found.checks[(found.checks["evidence"] == UNDECIDED) & found.checks["kind"].isin(["group", "diagnosis"])]
    return rows.iloc[((rows["value"] - rows["floor"]) * np.sqrt(rows["n"])).fillna(0).argsort()].drop_duplicates(
        "subgroup"
    )


def outcome_in_words(found: Assessment, condition: str, most: int = 2) -> str:
    """To follow the outcome. It names up to `most` subgroups."""
    if not found.limits:
        return "No floor is set, so nothing can be met."
    if found.outcome == NOT_MET:
        failed = failures(found)
        named = _rows(failed.head(most))
        text = f"It {_listed(named, condition)}"
        floors = {row["measure"]: row["floor"] for row in named if row["measure"] not in CHANGES}
        text += (
            f". The floor is {floors_in_words(floors)}."
            if floors
            else f". The accepted loss is {in_points(found.margin)}."
        )
        return text + (
            f" It also fails in {counted(rest, 'more subgroup')}." if (rest := len(failed) - len(named)) else ""
        )
    if found.outcome == UNDECIDED:
        return " ".join(
            _open(row, condition, found.noun)
            for row in _rows(found.overall[found.overall["evidence"] == UNDECIDED])[:most]
        )
    limits = [floors_in_words(found.floors)] if found.floors else []
    limits += [f"a loss of under {in_points(found.margin)}"] if found.against is not None else []
    groups = int(found.subgroups["kind"].isin(["group", "diagnosis"]).sum())
    if found.outcome == MET:
        where = f" and in each of {groups} subgroups" if groups else ". No subgroup was looked at"
        return f"The data show {joined(limits)}, over all rows{where}."
    rows = lacking(found)
    under = rows[rows["value"] < rows["floor"]]
    texts = ["The floors are met overall." if found.against is None else "Overall, it is within the accepted loss."]
    if len(under):
        named_groups = [_short(row, condition) for row in _rows(under.head(most))]
        named_groups += [f"in {counted(len(under) - most, 'more subgroup')}"] if len(under) > most else []
        texts.append(f"But it may fall short {joined(named_groups)}.")
    if len(thin := rows.drop(under.index)):
        named_groups = [] if len(under) else [_where(row) for row in _rows(thin.head(most))]
        more = len(thin) - len(named_groups)
        named_groups += [f"in {counted(more, 'other subgroup')}"] if more else []
        texts.append(f"The data leave it open {joined(named_groups)}.")
    return " ".join(texts)


def _where(row: Row) -> str:
    return f"for {row['phrase']}" if row["kind"] == "diagnosis" else str(row["phrase"])


def _short(row: Row, condition: str) -> str:
    measure, value = row["measure"], row["value"]
    told = (
        f"{in_points(abs(value))} less {CHANGES[measure]}"
        if measure in CHANGES
        else f"{_named(measure)} {figure(measure, value)}"
    )
    return f"{_where(row)} ({told}, in {counted(row['n'], _side(measure, '').strip())})"


def _open(row: Row, condition: str, noun: str) -> str:
    side = _side(row["measure"], condition)
    if pd.isna(row["value"]):
        return f"These rows cannot show its {_named(row['measure'])}: it needs both {condition} cases and others."
    limit = (
        f"the margin of {in_points(-row['floor'])}"
        if row["measure"] in CHANGES
        else f"the floor of {figure(row['measure'], row['floor'])}"
    )
    text = f"It {_does(row, condition, bounds=True)}, which may be either side of {limit}."
    if pd.notna(row["needed"]):
        patients = rounded_up(row["needed"] * row["patients"] / row["n"])
        among = f", from about {patients:,.0f} {noun}s," if row["patients"] < 0.9 * row["n"] else ""
        text += f" About {counted(int(row['needed']), 'more ' + side)}{among} would probably settle it."
    return text


def rates_in_words(found: Assessment, condition: str) -> str:
    rows = _rows(found.overall.loc[["sensitivity", "specificity"]].dropna(subset="value"))
    return f"It {joined([_does(row, condition) for row in rows])}." if rows else "No row has a score and a label."


def worst_in_words(found: Assessment, condition: str, most: int = 1) -> str:
    """In up to `most` statements. A missed case weighs more than a false alarm, so the lowest sensitivity leads."""
    if len(found.subgroups) == 1:
        return "No subgroup was looked at."
    missing, flagging = (found.worst(measure) for measure in ("sensitivity", "specificity"))
    clear = [*_rows(missing[missing["clear"]].head(max(most - 1, 1))), *_rows(flagging[flagging["clear"]].head(1))]
    texts = [f"It {_does(row, condition, only=True)}." for row in clear]
    if not missing["clear"].any():
        low = missing[missing["value"] < found.overall["value"]["sensitivity"]].head(1)
        texts[:0] = [f"It {_does(row, condition)}, a gap that could be chance." for row in _rows(low)]
        rows = found.table[(found.table["measure"] == "sensitivity") & found.table["kind"].isin(["group", "diagnosis"])]
        if thin := int((~(rows["high"] - rows["low"] <= VAGUE)).sum()):
            texts.append(f"In {thin} of {len(rows)} subgroups, the cases are too few to tell.")
    return " ".join(texts[:most]) or "No subgroup is clearly worse."


def _listed(rows: list[Row], condition: str) -> str:
    return "; it ".join(_does(row, condition) for row in rows)


def cautions(found: Assessment) -> Iterator[str]:
    """What a reader must know beside the outcome."""
    if len(found.floors) == 1 and "auc" not in found.floors:
        yield "A single floor is easy to meet: a model that flags everyone, or nearly no one, can."
    if found.prevalence is not None:
        yield (
            f"PPV, NPV and the share flagged are restated at an overall prevalence of {100 * found.prevalence:g}%. "
            "Each subgroup keeps its higher or lower risk."
        )


def about_threshold(found: Assessment) -> str:
    if (rates := found.better_threshold()) is None:
        return ""
    return f"Another threshold would find {percent(rates[0])} and clear {percent(rates[1])}."


def about_unscored(found: Assessment, labels: Labels) -> list[str]:
    """A model that fails to answer for hard cases would look better than it is."""
    lacking = (labels.codes >= 0) & np.isnan(found.calls.scores)
    if found.against is not None:
        lacking |= (labels.codes >= 0) & np.isnan(found.against.scores)
    cases = counted(int((lacking & found.calls.is_case).sum()), "case")
    return (
        [
            f"{counted(int(lacking.sum()), 'labelled row lacks', 'labelled rows lack')} a score, with {cases} "
            "among them. No rate counts them."
        ]
        if lacking.any()
        else []
    )


def listed(models: Sequence[Assessment], measures: Sequence[str]) -> list[str]:
    """Every subgroup in its order, but of the crossed ones only those that are worse than their parts."""
    crossed = {name for found in models for measure in measures for name in found.worst(measure)["subgroup"]}
    rows = pd.concat([found.subgroups for found in models]).drop_duplicates("subgroup")
    return rows["subgroup"][(rows["kind"] != "crossed") | rows["subgroup"].isin(crossed)].to_list()


def worst_among(models: Sequence[Assessment], measures: Sequence[str], most: int) -> list[str]:
    """All rows, and the subgroups in which these do worst. The models and the measures take turns."""
    parts = []
    for order, measure in enumerate(measures):
        for found in models:
            rows = found.worst(measure)
            # The lowest in the first measure is shown even where that could be chance.
            parts.append(
                rows.assign(turn=range(len(rows)), later=np.where(order + np.arange(len(rows)), rows["later"], 0))
            )
    return [
        "all",
        *pd.concat(parts).sort_values(["later", "turn"], kind="stable")["subgroup"].drop_duplicates().head(most),
    ]


def changed_in_words(found: Assessment, condition: str) -> str:
    assert found.against is not None
    counts = []
    for measure in ("sensitivity", "specificity"):
        rows = (
            found.calls.counted(measure)
            & found.against.counted(measure)
            & (found.calls.correct != found.against.correct)
        )
        counts += [int(rows.sum() - (rows & found.calls.correct).sum()), int((rows & found.calls.correct).sum())]
    return (
        f"Of the {condition} cases, it newly misses {counts[0]:,} and newly finds {counts[1]:,}. Of the "
        "others, it newly "
        f"flags {counts[2]:,} and newly clears {counts[3]:,}."
    )


def changed(found: Assessment, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `table` in which the two versions decide differently, with the `change` and both scores."""
    new, old = found.calls, found.against or found.calls
    rows = ~np.isnan(new.scores + old.scores) & (new.correct != old.correct)
    kinds = np.array(["newly flagged", "newly cleared", "newly missed", "newly found"])[2 * new.is_case + new.correct]
    return table[rows].assign(change=kinds[rows], score_before=old.scores[rows], score_after=new.scores[rows])


def as_shown(found: Assessment, subgroups: pd.Series | list[str], measures: list[str]) -> pd.DataFrame:
    """For a reader: a row per subgroup, with its counts, and each measure with its interval."""
    table = found.table[found.table["subgroup"].isin(subgroups)]
    cases, everyone = (table[table["measure"] == name].set_index("subgroup") for name in ("sensitivity", "flagged"))
    shown = pd.DataFrame({"Subgroup": cases["title"]})
    for heading, rows in ((f"Rows ({found.noun}s)", everyone), (f"Cases ({found.noun}s)", cases)):
        shown[heading] = pd.Series(
            {name: f"{row.n:,} ({row.patients:,})" for name, row in rows[["n", "patients"]].iterrows()}
        )
    marks = {NOT_MET: " ✗", MET: " ✓", UNDECIDED: " ?", "": ""}
    for measure in measures:
        rows = _rows(table[table["measure"] == measure])
        shown[TITLES[measure]] = pd.Series({row["subgroup"]: with_bounds(row) + marks[row["evidence"]] for row in rows})
    return shown.reindex(list(subgroups)).fillna("").reset_index(drop=True)
