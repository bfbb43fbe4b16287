"""Whether the data shows that a feature's use stays under a tolerance. Lack of evidence does not.

These are the rules, in the order of docs/method.md, "The gate". Their statistics are in `gate_evidence.py` and
`unseen.py`, and their sentences in `gate_reasons.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse._base.parallel import single_threaded_blas
from featureuse._base.progress import silent
from featureuse.data.kinds import Column
from featureuse.usage import unseen
from featureuse.usage.answer import Answer, answer, regrouped
from featureuse.usage.batch import with_rare_levels_pooled
from featureuse.usage.estimated import could_hide
from featureuse.usage.gate_evidence import Blanks, Evidence, Responses, Unsettled
from featureuse.usage.gate_reasons import Reason, gate_note
from featureuse.usage.matrix import blocks, scores_at_once
from featureuse.usage.question import Question
from featureuse.usage.sentences import Row
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BELOW, BEYOND, UNDECIDED = "below tolerance", "beyond tolerance", "undecided"
COLUMNS = ["strength_at_most", "gate", "gate_note", "rows_needed"]
# Chosen on benchmarks/rows_needed.py, so that the rows that are asked for settle a cell three times in four.
NEAR_LIMIT, SAFETY = 0.7, 2.5


@dataclass(frozen=True)
class _Judged:
    bound: float
    outcome: str
    reason: Reason
    rows_needed: float = np.nan


def overall(outcomes: pd.Series) -> str:
    return next((outcome for outcome in (BEYOND, UNDECIDED) if (outcomes == outcome).any()), BELOW)


@single_threaded_blas()
def judge(found: Answer, verdicts: pd.DataFrame, tolerance: float | None = None) -> pd.DataFrame:
    """`COLUMNS`, for each of these verdicts."""
    tolerance = found.tolerance if tolerance is None else tolerance
    if not 0 < tolerance < 1:
        raise InputError(
            f"The tolerance is {tolerance}, but must lie between 0 and 1. It is a correlation, such as 0.1."
        )
    keys = list(zip(verdicts["prediction"], verdicts["feature"], strict=True))
    judged = _judged_cells(found, set(keys), tolerance)
    if (grouped := regrouped(found.question)) is not None:
        reason = Reason("unset group", column=grouped.group)
        again = answer(grouped, found.rules, silent)
        changed = found.verdicts[again.verdicts["verdict"] != found.verdicts["verdict"]]
        changed_keys = set(zip(changed["prediction"], changed["feature"], strict=True))
        for key, other in _judged_cells(
            replace(found, verdicts=again.verdicts, question=grouped), set(keys), tolerance
        ).items():
            if judged[key].outcome != UNDECIDED and (key in changed_keys or other.outcome != judged[key].outcome):
                judged[key] = _Judged(np.nan, UNDECIDED, reason)
    for key in (key for key in keys if key[1] in found.checks and judged[key].outcome == BELOW):
        if note := could_hide(found.checks[key[1]], judged[key].bound, tolerance):
            judged[key] = _Judged(np.nan, UNDECIDED, Reason("not testable", note=note))
    rows = [
        (cell.bound, cell.outcome, gate_note(cell.outcome, tolerance, cell.reason, found.names), cell.rows_needed)
        for cell in map(judged.__getitem__, keys)
    ]
    return pd.DataFrame(rows, verdicts.index, COLUMNS)


def _judged_cells(found: Answer, keys: set[tuple[str, str]], tolerance: float) -> dict[tuple[str, str], _Judged]:
    cells = {(cell["prediction"], cell["feature"]): cell for cell in found.verdicts.to_dict("records")}
    judged = {
        key: _Judged(np.nan, UNDECIDED, Reason("not testable", note=cells[key]["note"]))
        for key in keys
        if cells[key]["verdict"] == NOT_TESTABLE
    }
    keys, whole = keys - judged.keys(), found.question
    question = replace(
        whole,
        predictions={name: whole.predictions[name] for name in whole.predictions if name in {key[0] for key in keys}},
        features={name: whole.features[name] for name in whole.features if name in {key[1] for key in keys}},
    )
    scores, features = list(question.predictions), list(question.features)
    for chosen, score_indices, feature_indices in blocks(question):
        if not chosen.any() or (prepared := question.design(chosen)) is None:
            continue
        step = scores_at_once(prepared[0], [question.features[features[index]] for index in feature_indices])
        for start in range(0, len(score_indices), step):
            names = [scores[index] for index in score_indices[start : start + step]]
            responses, sides = Responses(question, names, *prepared), [_sides(found, name) for name in names]
            for feature in (features[index] for index in feature_indices):
                doubts = unseen.Doubts(found, feature, chosen, names)
                blanks = Blanks(question, feature, names, tolerance)
                readings = [
                    Evidence(responses, column, tolerance) for column in _readings(question, feature, prepared[1])
                ]
                for index, name in enumerate(names):
                    if (name, feature) in keys:
                        judged[name, feature] = _decided(
                            cells[name, feature], index, sides[index], readings, doubts, blanks, tolerance
                        )
    return judged


def _readings(question: Question, feature: str, rows: Ints) -> Iterator[Column]:
    """On these rows: as it was tested and, where whole numbers may be codes, as categories too."""
    column = question.features[feature]
    for reading in [column, column.as_categories()] if column.may_be_codes else [column]:
        if not isinstance(pooled := with_rare_levels_pooled(reading, rows), str):
            yield pooled[0]


def _decided(
    cell: Row,
    index: int,
    sides: list[list[str]],
    readings: list[Evidence],
    doubts: unseen.Doubts,
    blanks: Blanks,
    tolerance: float,
) -> _Judged:
    correlation = np.nan_to_num(np.abs([cell["correlation_low"], cell["correlation_high"]])).max()
    bound = max(correlation, *(reading.bound[index] for reading in readings))
    if cell["verdict"] == USED and cell["strength"] > tolerance:
        return _Judged(
            bound,
            BEYOND,
            Reason("strong", strength=cell["strength"], low=cell["strength_low"], high=cell["strength_high"]),
        )
    if excess := next(filter(None, (reading.excess(index) for reading in readings)), None):
        return _Judged(bound, BEYOND if cell["verdict"] == USED else UNDECIDED, excess)
    if doubt := doubts.about(index) or blanks.doubt(index):
        return _Judged(np.nan, UNDECIDED, doubt)
    unsettled = list(readings[0].open_shifts(index))
    if bound >= tolerance:
        estimate = max(np.nan_to_num(abs(cell["correlation"])), *(reading.sure[index] for reading in readings))
        unsettled.insert(0, Unsettled(Reason("too few rows", strength=bound), estimate, bound, tolerance))
    unsettled += [doubt for labels in sides for doubt in readings[0].open_among(index, labels)]
    if unsettled:
        return _Judged(bound, UNDECIDED, unsettled[0].reason, _rows_needed(unsettled, cell["n"]))
    return _Judged(bound, BELOW, Reason("bounded", strength=bound))


def _sides(found: Answer, prediction: str) -> list[list[str]]:
    """The labels that a score stands for, and the others."""
    if prediction not in found.scores or not (cases := found.scores[prediction].cases_of(prediction)):
        return []
    return [cases, [name for name in found.question.labels.names if name not in cases]]


def _rows_needed(unsettled: list[Unsettled], rows: int) -> float:
    """A margin shrinks with the root of the rows. NaN where an estimate is too near its limit to foretell anything."""
    estimate, bound, allowed = np.array([(doubt.estimate, doubt.bound, doubt.allowed) for doubt in unsettled]).T
    if not (estimate < NEAR_LIMIT * allowed).all():
        return np.nan
    more = (SAFETY * (((bound - estimate) / (allowed - estimate)) ** 2).max() - 1) * rows
    unit = 10 ** np.floor(np.log10(max(more, 100)) - 1)
    return np.ceil(more / unit) * unit
