"""The report, its tables and its charts as files."""

import io
import zipfile
from pathlib import Path

from featureuse._base.files import write_bytes
from featureuse.answer.assembly import heading
from featureuse.answer.summary import summaries
from featureuse.data.export import csv_bytes
from featureuse.figures.blocks import Chart
from featureuse.figures.export import write_figures
from featureuse.report.content import finished, sections
from featureuse.report.html import page
from featureuse.report.sheet import forest
from featureuse.runner.records import at_once, records
from featureuse.study.snapshot import Snapshot
from featureuse.study.tables import tables_of


def write_report(state: Snapshot, path: Path, images: bool, tables: Path | None, figures: Path | None) -> None:
    found = sections(state, images)
    write_bytes(path, page(state, found, images))
    if tables:
        write_bytes(tables, tables_archive(state))
    if figures:
        charts = [
            (f"{section} {block.title}", block.figure)
            for section, blocks in found.items()
            for block in blocks
            if isinstance(block, Chart) and (images or not block.private)
        ]
        for summary in summaries(results) if (results := finished(state)) else ():
            charts += [(f"Page to sign {heading(summary)}", chart.figure) for chart in filter(None, [forest(summary)])]
        write_figures(charts, figures)


def report_bytes(state: Snapshot, images: bool) -> bytes:
    return page(state, sections(state, images), images)


def sheets_bytes(state: Snapshot) -> bytes:
    """The pages to sign, alone."""
    return page(state, {}, False)


def tables_archive(state: Snapshot) -> bytes:
    tables = dict(at_once(state, "robustness").tables)
    if results := finished(state):
        tables |= {name: frame for name, frame in tables_of(results).items() if frame is not None}
        tables["verdicts"] = results.against_tolerance(results.audit.verdicts)
        tables |= at_once(state, "agreement").tables | at_once(state, "classes").tables
    for record in records(state):
        tables |= {
            f"{record.name}/{name}": frame for name, frame in (record.result.tables if record.result else {}).items()
        }
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, frame in tables.items():
            packed.writestr(f"{name}.csv", csv_bytes(frame))
    return content.getvalue()
