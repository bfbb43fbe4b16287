"""What a study's run prints."""

from collections.abc import Iterator

import featureuse
from featureuse._base.errors import counted
from featureuse.answer import findings
from featureuse.answer.assembly import all_warnings
from featureuse.answer.summary import summaries_of
from featureuse.cli.last_run import Printed
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.runner.records import records
from featureuse.runner.run import require_whole
from featureuse.study.results import current_results
from featureuse.study.snapshot import Snapshot
from featureuse.usage import random_check


def outcomes(state: Snapshot) -> Iterator[str]:
    """A model that cannot take a decision has not shown that it meets its floors."""
    results = current_results(state)
    for model in state.settings.models:
        found = [summary for summary in summaries_of(results, model.name) if summary.outcome]
        yield from (str(summary.outcome) for summary in found)
        if len(found) < sum(bool(decision.require) for decision in state.settings.decision):
            yield UNDECIDED


def findings_of(state: Snapshot) -> Printed:
    lines, remarks = [], []
    if state.testable:
        results = current_results(state)
        verdicts = results.audit.verdicts
        lines = [
            featureuse.Study(state.study.folder).summary,
            "",
            findings.tally(verdicts),
            *verdicts["trained_on"].unique(),
        ]
        if (check := results.table("random-check")) is not None:
            lines.append(random_check.summary(check, results.rules.alpha))
        lines.append(f"The tables are in {state.study.folder / 'results'}")
        remarks += [f"Warning: {message}" for message in all_warnings(results)]
    elif not (state.settings.analyses or state.errors):
        lines = ["The study is up to date. There is nothing to test until it has a model and a feature."]
        if state.feature_names and not state.settings.models:
            lines = [
                "There is no model yet. The data invites these shortcuts:",
                featureuse.Study(state.study.folder).summary,
            ]
    for record in records(state):
        if record.result:
            lines += ["", record.heading, repr(record.result), f"Its tables are in {record.folder}"]
    if len(state.problems):
        remarks.append(
            f"{counted(state.problems['id'].nunique(), 'sample lacks', 'samples lack')} a value. See "
            "results/problems.csv."
        )
    return Printed(remarks, "\n".join(lines))


def print_findings(state: Snapshot) -> Printed:
    """What could be computed is printed before any part's error is raised."""
    (printed := findings_of(state)).show()
    require_whole(state)
    return printed
