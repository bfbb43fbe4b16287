"""Every table of a study's audit, as it is downloaded and written into its `results` folder."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data.export import write_copy
from featureuse.study.assessment import assessment
from featureuse.study.decision import Decided
from featureuse.study.performance import performance_table
from featureuse.study.results import Results
from featureuse.usage import assessed, harm
from featureuse.usage.drivers import as_public

MOST_DRIVER_SCORES = 64


def tables_of(results: Results) -> dict[str, pd.DataFrame | None]:
    """None for one that this study does not have."""
    state, copies = results.state, results.state.duplicate_images
    tables = {name: results.table(name) for name in ("tests", "unfiltered", "unconditional", "random-check")}
    tables |= {"verdicts": results.audit.verdicts, "samples": results.samples(), "problems": state.problems}
    tables |= {"drivers": drivers_table(results), "performance": performance_table(state, results.rows)}
    tables["identical-images"] = copies.drop(columns="same_as_row") if len(copies) else None
    return tables | {name: by_decision(results, name) for name in AT_A_DECISION}


def export(results: Results) -> None:
    for name, frame in tables_of(results).items():
        write_copy(results.state.study.folder / "results" / f"{name}.csv", frame)


def drivers_table(results: Results) -> pd.DataFrame:
    return as_public(results.drivers(tuple(results.main_scores(MOST_DRIVER_SCORES))).table)


def by_decision(results: Results, table: str) -> pd.DataFrame | None:
    """One of `AT_A_DECISION`, for every model and decision."""
    parts = {
        (model, taken.condition): AT_A_DECISION[table](results, taken)
        for model in results.audit.verdicts["model"].unique()
        for taken in results.state.decisions[model].taken
    }
    return pd.concat(parts, names=["model", "decision"]).reset_index([0, 1]).reset_index(drop=True) if parts else None


def _overall(results: Results, taken: Decided) -> pd.DataFrame:
    rule, calls = taken.rule, taken.rule.calls(results.rows)
    rates = harm.overall_rates(calls, results.question.groups)
    how = {
        "scale": rule.model.scale,
        "threshold": rule.threshold,
        "threshold_from": rule.source,
        "proposed": taken.proposed,
    }
    about = {
        "outcome_unedited": assessment(results, taken).outcome if taken.decision.require else "",
        "auc": calls.auc,
        "filter": "; ".join(map(str, results.filters)),
        "note": calls.flaw,
    }
    return pd.DataFrame(how | harm.as_columns(rates) | about)


def _by_level(results: Results, taken: Decided) -> pd.DataFrame:
    calls, parts = taken.rule.calls(results.rows), {}
    for feature in results.question.features:
        with suppress(InputError):  # no row has it
            parts[feature] = harm.impact(results.question, calls, feature, results.audit.names)
    return pd.concat(parts, names=["feature"]).reset_index(0) if parts else pd.DataFrame()


AT_A_DECISION: dict[str, Callable[[Results, Decided], pd.DataFrame]] = {
    "decisions": _overall,
    "assessment": lambda results, taken: assessed.as_public(assessment(results, taken)),
    "rates": _by_level,
    "gaps": lambda results, taken: harm.as_public(results.gaps(taken)),
    "decision-drivers": lambda results, taken: as_public(results.drivers_behind(taken).table).drop(
        columns="prediction"
    ),
}
