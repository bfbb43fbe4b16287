"""A forecast in words and pictures, for the page, the report and a notebook."""

from collections.abc import Iterator

import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import capitalised, counted
from featureuse.data.names import Names, joined
from featureuse.evaluation.planning import PRECISION
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.figures.style import GREY, color
from featureuse.usage.assessed import TITLES, floors_in_words
from featureuse.usage.forecasting import ALERTS, CANNOT, MANY, OPEN, REACHED, SHORT, Outlook
from featureuse.usage.sentences import Row, in_points, percent, percent_interval, with_interval

MAIN, MOST_DIFFERENCES = ["sensitivity", "specificity", "ppv"], 5
NOTABLE = 0.02  # the change of a rate from which a difference is told. A convention
OTHER_PREVALENCE = 1.5  # times the known one. A shift of all scores can pass for that, and only the user can tell
SERIES = {"Validated": ("validated",) * 3, "Forecast": ("value", "low", "high")}
SERIES |= {"Observed": ("observed", "observed_low", "observed_high")}


def warnings_of(outlook: Outlook, names: Names) -> list[str]:
    warnings = [f"Cannot forecast. {' '.join(outlook.obstacles)}"] if outlook.obstacles else []
    if not outlook.obstacles:
        warnings += [f"{text} The forecast is less sure there." for text in outlook.thin_levels]
    if outlook.lacking and not outlook.obstacles:
        warnings.append(
            f"The score also follows {joined(list(map(names.within, outlook.lacking)))}, which the new site does not "
            "give. The forecast takes that to be the same there."
        )
    there, here = outlook.rates.set_index("measure").loc["prevalence", ["value", "validated"]].to_numpy(float)
    if not (outlook.obstacles or here / OTHER_PREVALENCE < there < here * OTHER_PREVALENCE):
        warnings.append(
            f"The forecast rests on {percent(there)} of the {names.samples} there being cases, against {percent(here)} "
            "here. If you do not expect that, the scores have shifted in another way, and it is wrong."
        )
    if not outlook.found.can_be_checked:
        warnings.append("The score has only two values, so nothing shows whether it behaves alike at both sites.")
    return warnings


def sentences(outlook: Outlook, names: Names) -> list[str]:
    rates, condition = outlook.rates.set_index("measure"), outlook.condition
    sensitivity, specificity, ppv, alerts = (rates.loc[name] for name in (*MAIN, ALERTS))
    told = [_observed(sensitivity, specificity, outlook)] if pd.notna(sensitivity["observed"]) else []
    if not outlook.obstacles:
        told.append(
            f"Forecast: there it will find {_bounded(sensitivity)} of {condition} cases, against "
            f"{percent(sensitivity['validated'])} here. It will clear {_bounded(specificity)} of the others, against "
            f"{percent(specificity['validated'])}. {_against_floors(rates, outlook)}".strip()
        )
    right = f", and {_bounded(ppv)} of them are forecast to be right" if pd.notna(ppv["value"]) else ""
    told.append(
        f"It raises {alerts['value']:.0f} alerts in 1,000 {names.samples} there, against {alerts['validated']:.0f} "
        f"here{'' if outlook.obstacles else right}."
    )
    if len(outlook.differences) and not outlook.obstacles:
        told.append(_main_difference(outlook, names))
    if not outlook.new.labelled.all():
        cases, rows, settles = outlook.to_label
        aim = "settles the floor for the sensitivity" if settles else f"gives the sensitivity to {in_points(PRECISION)}"
        told.append(
            f"To be sure, label about {rows:,} {names.samples} there, drawn at random and one a "
            f"{names.nouns.subject}. They hold about {counted(cases, 'case')}, which {aim}."
        )
    return told


def _bounded(row: Row | pd.Series, series: str = "Forecast") -> str:
    value, low, high = (row[column] for column in SERIES[series])
    if row.get("measure") == ALERTS:
        return f"{value:.0f}" if series == "Validated" else with_interval(value, low, high, ".0f")
    return percent(value) if series == "Validated" else percent_interval(value, low, high)


def _against_floors(rates: pd.DataFrame, outlook: Outlook) -> str:
    floors = {word: dict(rates["floor"][rates["evidence"] == word]) for word in (SHORT, OPEN, REACHED)}
    frames = {
        SHORT: "It is forecast to fall short of {}.",
        OPEN: "The forecast cannot tell whether it reaches {}.",
        REACHED: "It is forecast to reach {}, which only labels can show.",
    }
    told = [frames[word].format(floors_in_words(own)) for word, own in floors.items() if own]
    return " ".join([*told, *(["An AUC is not forecast."] if "auc" in outlook.floors else [])])


def _observed(sensitivity: pd.Series, specificity: pd.Series, outlook: Outlook) -> str:
    cleared = f", and cleared {_bounded(specificity, 'Observed')} of the others" * pd.notna(specificity["observed"])
    text = f"Observed in the labels: it found {_bounded(sensitivity, 'Observed')} of the cases{cleared}."
    apart = any(
        row["observed_high"] < row["low"] or row["observed_low"] > row["high"] for row in (sensitivity, specificity)
    )
    rates = outlook.rates.set_index("measure")
    if short := dict(rates["floor"][rates["observed_high"] < rates["floor"]]):
        text += f" That falls short of {floors_in_words(short)}."
    if outlook.obstacles:
        return text
    return (
        f"{text} {'The forecast was wrong: go by the labels' if apart else 'The forecast agrees, within its interval'}."
    )


def _main_difference(outlook: Outlook, names: Names) -> str:
    row = outlook.differences.iloc[0]
    changes = {name: row[f"{name}_change"] for name in MAIN[:2] if abs(row[f"{name}_change"]) >= NOTABLE}
    if not changes:
        return f"No measured feature differs in a way that moves a rate by {in_points(NOTABLE)}."
    here, there = outlook.among_cases(row["feature"], row["code"])
    effects = [f"{'adds' if size > 0 else 'costs'} {in_points(abs(size))} of {name}" for name, size in changes.items()]
    return (
        f"The difference that matters most is {names.within(row['feature'])}. {capitalised(row['level'])}: "
        f"{percent(row['there'])} of the {names.samples} there and {percent(row['here'])} here, and about "
        f"{percent(there)} of the cases there against {percent(here)} here. That alone {joined(effects)}."
    )


def basis(outlook: Outlook, names: Names) -> str:
    found = outlook.found
    given = joined(["the label", *map(names.within, found.features)])
    return (
        f"From {len(found.known.scores):,} labelled {names.samples} here and {len(found.new.scores):,} there, whose "
        f"labels play no part. It assumes that scores behave alike at both sites, given {given}. A shift that looks "
        "like fewer or more cases can go unseen."
    )


def _long(rates: pd.DataFrame) -> pd.DataFrame:
    """A row per measure and series. What cannot be forecast is not drawn."""
    parts = [
        rates.assign(series=name, **{end: rates[own] for end, own in zip(SERIES["Forecast"], columns, strict=True)})
        for name, columns in SERIES.items()
    ]
    table = pd.concat(parts).dropna(subset="value")
    return table[(table["series"] != "Forecast") | (table["evidence"] != CANNOT)]


def figure(rates: pd.DataFrame) -> go.Figure:
    shown = _long(rates[rates["measure"].isin(MAIN)])
    drawn = charts.curves(
        shown.assign(Measure=shown["measure"].map(TITLES)), "Measure", "value", "series", joined=False
    )
    for place, floor in enumerate(rates.set_index("measure")["floor"][MAIN]):
        if pd.notna(floor):
            line = {"dash": "dash", "color": color(GREY)}
            drawn.add_shape(type="line", x0=place - 0.4, x1=place + 0.4, y0=floor, y1=floor, line=line)
    drawn.update_layout(scattermode="group", scattergap=0.5, height=260, xaxis_title=None, yaxis_title=None)
    return drawn.update_yaxes(range=[-0.03, 1.03], tickformat=".0%")


def as_blocks(outlook: Outlook, names: Names) -> Iterator[Block]:
    yield from map(blocks.warning, warnings_of(outlook, names))
    yield from map(blocks.finding, sentences(outlook, names))
    rates = outlook.rates
    yield blocks.chart(
        "Here and there. A dashed line is your floor" if outlook.floors else "Here and there", figure(rates)
    )
    shown = pd.DataFrame({"Measure": rates["measure"].map(TITLES | {ALERTS: "Alerts per 1,000"})})
    for series in list(SERIES)[: 2 + rates["observed"].notna().any()]:
        shown[series] = [
            CANNOT if (series, row["evidence"]) == ("Forecast", CANNOT) else _bounded(row, series)
            for row in rates.to_dict("records")
        ]
    yield Grid("forecast", shown)
    yield from _differences(outlook)
    yield from _months(outlook.by_month)
    yield blocks.note(basis(outlook, names))


def _differences(outlook: Outlook) -> Iterator[Block]:
    table = outlook.differences
    moves = table[["sensitivity_change", "specificity_change"]].abs().max(axis=1) >= NOTABLE / 2
    if (table := table[moves | ((table["here"] - table["there"]).abs() >= MANY)].head(MOST_DIFFERENCES)).empty:
        return
    shown = pd.DataFrame({"What differs": table["level"].map(capitalised)})
    shown[["Here", "There"]] = table[["here", "there"]].map(percent)
    if not outlook.obstacles:
        shares = map(outlook.among_cases, table["feature"], table["code"])
        shown["Of the cases, here and there"] = [f"{percent(here)}, {percent(there)}" for here, there in shares]
        for name in MAIN[:2]:
            shown[f"{TITLES[name]}, in points"] = [f"{round(100 * size):+d}" for size in table[f"{name}_change"]]
    yield Grid("what-differs", shown)


def _months(months: pd.DataFrame) -> Iterator[Block]:
    if months.empty:
        return
    yield blocks.finding(
        "A month has few cases, and with few the forecast leans to the validated figure. So go by its interval: a "
        "higher point alone is no recovery."
    )
    for measure, title in (("sensitivity", "Sensitivity"), (ALERTS, "Alerts per 1,000")):
        rows = _long(months[months["measure"] == measure]).rename(columns={"value": title, "month": "Month"})
        drawn = charts.curves(rows, "Month", title, "series", joined=False)
        drawn.update_layout(scattermode="group", scattergap=0.6).update_xaxes(type="category")
        yield blocks.chart(f"{title} by month", drawn.update_yaxes(tickformat="" if measure == ALERTS else ".0%"))
    if refused := list(months["month"][months["evidence"] == CANNOT].unique()):
        yield blocks.warning(f"Cannot forecast for {joined(refused)}: too few rows, or the scores have shifted.")
