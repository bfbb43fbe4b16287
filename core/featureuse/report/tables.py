"""Every result table of a study, in one archive."""

import io
import zipfile

from featureuse.data.export import csv_bytes
from featureuse.figures.blocks import Table
from featureuse.report.content import finished
from featureuse.study import contrasts
from featureuse.study.analyses.records import records
from featureuse.study.snapshot import Snapshot


def archive(state: Snapshot) -> bytes:
    tables, groups = {}, {f"{record.name}/": record.blocks or [] for record in records(state)}
    groups[""] = contrasts.robustness([state])
    if results := finished(state):
        tables = results.tables() | {"verdicts": results.against_tolerance(results.audit.verdicts)}
        groups[""] = [*groups[""], *contrasts.agreement(results), *contrasts.classes_using(results)]
    tables |= {folder + one.name: one.frame for folder, own in groups.items() for one in own if isinstance(one, Table)}
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, frame in tables.items():
            if frame is not None:
                packed.writestr(f"{name}.csv", csv_bytes(frame))
    return content.getvalue()
