"""Reading tables: CSV and its dialects, JSON Lines, Excel and Parquet."""

import csv
import gzip
import io
import json
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError, counted, listing
from featureuse.data.cells import as_numbers, composed, is_number, parse_column, spell
from featureuse.data.columns import plain_columns, with_composed_names

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".csv.gz", ".tsv.gz", ".parquet", *JSON_LINES, *WORKBOOKS)
MOST_TEXT_BYTES, MOST_WORKBOOK_BYTES, MOST_ROWS = 500_000_000, 100_000_000, 20_000_000
ENCODINGS = ["utf-8", "cp1252"]  # tried in this order, after any byte order mark


class NoHeader(InputError):
    """The table's first row holds data, not names."""


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)  # decisions that the reader took


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES)


def read_table(path: Path, *, header: bool | None = None, name: str | None = None) -> Table:
    """`header` says whether the first row holds the column names; None checks that it looks so."""
    if not path.is_file():
        raise InputError(f"There is no table at '{path}'. Check the path, or choose the file again.")
    name = name or path.stem
    if path.suffix.lower() == ".parquet":
        return Table(name, *plain_columns(_parquet(path)))
    if path.stat().st_size > (most := MOST_WORKBOOK_BYTES if path.suffix.lower() in WORKBOOKS else MOST_TEXT_BYTES):
        raise InputError(f"'{path.name}' is larger than {most // 10**6} MB. Save it as Parquet, or with fewer columns.")
    if path.name.lower().endswith(JSON_LINES):
        return Table(name, *plain_columns(_json_lines(path)))
    rows, notes, delimiter = _workbook_rows(path) if path.suffix.lower() in WORKBOOKS else _text_rows(path)
    cells, about_names = plain_columns(_cells(path, rows, header, notes))
    notes += about_names
    decimal = _decimal_mark(cells, delimiter)
    columns = {}
    for column in cells:
        columns[column], note = parse_column(cells[column], decimal)
        if note:
            notes.append(f"In '{column}', {note}.")
    return Table(name, pd.DataFrame(columns), notes)


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:  # pandas's own reader refuses repeated names
            frame = file.read().to_pandas() if file.metadata.num_rows <= MOST_ROWS else None
    except (OSError, ValueError) as error:
        raise InputError(f"'{path.name}' is not a readable Parquet file ({error}). Save it again.") from error
    if frame is None:
        raise InputError(f"'{path.name}' has more than {MOST_ROWS:,} rows. Audit a random sample of them.")
    return with_composed_names(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True))


def _workbook_rows(path: Path) -> tuple[list[list[str]], list[str], str]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"'{path.name}' is not a readable workbook ({error}). Save it again, or as CSV.") from error
    largest = max(sheets, key=lambda name: len(sheets[name]))
    notes = [f"Read the longest sheet, '{largest}'."] if sum(map(bool, sheets.values())) > 1 else []
    return [[composed(spell(cell)) for cell in row] for row in sheets[largest]], notes, ","


def _text(path: Path) -> str:
    from bs4 import UnicodeDammit

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MOST_TEXT_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"'{path.name}' is not a whole gzip file ({error}). Copy or download it again.") from None
    if len(content) > MOST_TEXT_BYTES:
        raise InputError(f"'{path.name}' unpacks to more than {MOST_TEXT_BYTES // 10**6} MB. Save it as Parquet.")
    text = UnicodeDammit(content or b"\n", user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"'{path.name}' is not text in a known encoding. Save it as 'CSV UTF-8' or as .xlsx.")
    return text


def _json_lines(path: Path) -> pd.DataFrame:
    records = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise InputError(f"Line {number} of '{path.name}' is not JSON ({error}). Correct or remove it.") from None
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"'{path.name}' is not JSON Lines, which has one object with named values on each line.")
    return with_composed_names(pd.DataFrame(records))


def _text_rows(path: Path) -> tuple[list[list[str]], list[str], str]:
    from clevercsv import Sniffer

    text = _text(path)
    dialect = Sniffer().sniff("\n".join(text[:100_000].splitlines()[:100]), delimiters=",;\t|") if text else None
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(
        io.StringIO(composed(text), newline=""), delimiter=delimiter, skipinitialspace=True, strict=False
    )
    try:
        rows = list(reader)
    except csv.Error as error:
        raise InputError(f"'{path.name}' breaks off at line {reader.line_num}: look for an unclosed quote.") from error
    if rows and text.count('"') % 2 and any("\n" in cell for cell in rows[-1]):
        raise InputError(f"'{path.name}' has a quote in row {len(rows)} that is never closed. Remove or close it.")
    return rows, [], delimiter


def _cells(path: Path, rows: list[list[str]], header: bool | None, notes: list[str]) -> pd.DataFrame:
    """The table's body as text, under its column names."""
    numbered = [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]
    if not numbered:
        raise InputError(f"'{path.name}' is empty. Choose a table with a header and a row per sample.")
    start = _first_table_row([row for _, row in numbered[:200]])
    if start:
        notes.append(f"Skipped {counted(start, 'line')} of text above the table.")
    first = [cell.strip() for cell in numbered[start][1]]
    body = numbered[start:] if header is False else numbered[start + 1 :]
    if repeats := sum(row == numbered[start][1] for _, row in body) * (header is not False):
        body = [(number, row) for number, row in body if row != numbered[start][1]]
        notes.append(f"Skipped {counted(repeats, 'repeat')} of the header.")
    if not body:
        raise InputError(f"'{path.name}' has a header but no rows. Choose a table with a row per sample.")
    if header is not False and all(len(row) == len(first) + 1 and row[-1].strip() for _, row in body):
        first = ["", *first]  # R leaves the row names' column without a header cell
    for number, row in body:
        if len(row) > len(first) and "".join(row[len(first) :]).strip():
            raise InputError(
                f"Row {number} of '{path.name}' has {len(row)} cells, but the first row has {len(first)}. "
                "Put quotes around cells that contain the separator."
            )
    cells = pd.DataFrame([row[: len(first)] for _, row in body]).reindex(columns=range(len(first))).fillna("")
    if header is None and _is_data(first, cells.head(200)):
        raise NoHeader(
            f"The first row of '{path.name}' looks like data ({listing(first, 3)}), not like column names. "
            "Add a header row, or say that it has none (--no-header)."
        )
    names = [""] * len(first) if header is False else first
    kept = [index for index, name in enumerate(names) if name or cells[index].str.strip().any()]
    return cells[kept].set_axis([names[index] or f"column_{index + 1}" for index in kept], axis=1)


def _first_table_row(rows: list[list[str]]) -> int:
    """Titles and comments above the table fill fewer cells than its rows do."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for index, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > usual / 2 and len(row) >= width - 1 and not row[0].startswith("# "):
            return index
    return 0


def _is_data(first: list[str], body: pd.DataFrame) -> bool:
    words = pd.Series(first, dtype="str")
    numbers = words[is_number(words)]
    if numbers.empty:
        return all(word in set(body[index].str.strip()) for index, word in enumerate(first[1:], 1)) and len(first) > 1
    # Classes can be named 0, 1, 2, ...
    counting = len(numbers) > 1 and numbers.str.isdecimal().all() and (numbers.astype(float).diff().iloc[1:] == 1).all()
    named_numbers = any(is_number(body[index].astype("str")).all() for index in words.index.difference(numbers.index))
    return not (counting or named_numbers)


def _decimal_mark(cells: pd.DataFrame, delimiter: str) -> str | None:
    """The mark that the file's unmistakable numbers use."""
    words = pd.Series(cells.head(500).to_numpy().ravel(), dtype="str").str.strip()
    point, comma = as_numbers(words).notna(), as_numbers(words, ",").notna()
    marks = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    if len(marks) == 1:
        return marks[0]
    return "." if delimiter == "," else None
