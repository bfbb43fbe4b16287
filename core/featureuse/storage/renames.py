"""Carrying a new name through all that refers to the old one."""

from collections.abc import Mapping

from featureuse.features.formula import renamed
from featureuse.storage.settings import Settings


def follow_renames(settings: Settings, columns: Mapping[str, str]) -> None:
    """Through formulas, filters, adjustments and analyses."""
    audit = settings.audit
    audit.adjust_for = [columns.get(name, name) for name in audit.adjust_for]
    audit.filters = [
        condition.model_copy(update={"column": columns.get(condition.column, condition.column)})
        for condition in audit.filters
    ]
    settings.use.by = settings.use.by and [columns.get(name, name) for name in settings.use.by]
    for options in (feature.options for feature in settings.features if "formula" in feature.options):
        options["formula"] = renamed(str(options["formula"]), columns)
    for options in (analysis.options for analysis in settings.analyses if analysis.options.get("feature") in columns):
        options["feature"] = columns[options["feature"]]
