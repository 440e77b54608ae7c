"""CSV and its relatives to a table of strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.errors import InputError, brief
from .table import Table, counted

HeaderTest = Callable[[list[str]], bool]

_SEPARATORS = "\t;|, "
_SAMPLE = 200
_CHUNK = 100_000
_REMARK = re.compile(r"[#%]+(\s|$)|%%|```|\"?sep=.\"?$")


class _Record(NamedTuple):
    line: int
    fields: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.fields))

    @property
    def is_remark(self) -> bool:
        return _REMARK.match(self.fields[0]) is not None


def read_delimited(data: bytes, origin: str, suffix: str, is_header: HeaderTest) -> Table:
    """`data` is UTF-8 with "\\n" line ends. The table is headed only if `is_header` knows one of its rows."""
    csv.field_size_limit(2**31 - 1)
    head = [line.decode() for line in islice(io.BytesIO(data), _SAMPLE)]
    separator, width = _dialect(head, suffix)
    if separator == " ":
        data, head = data.replace(b"\t", b" "), [line.replace("\t", " ") for line in head]
    records = _sample(head, separator)
    if not records:
        raise InputError(f"{origin}: found an empty file, expected a table")
    first, headed = _first_row(records, width, is_header)
    body = data[sum(map(len, islice(io.BytesIO(data), first.line - 1))) :].rstrip(b"\n")
    table = Table(pl.DataFrame(), origin, separator=separator)
    if above := [record for record in records if record.line < first.line]:
        title = brief(head[above[0].line - 1].strip())
        table.note(f"skipped {counted(len(above), 'line')} above the table, starting with {title}.")

    width = len(first.fields)
    frame, lines = _regular(body, separator, width) or _irregular(body, separator, width, first.line, table)
    frame = frame.select(pl.all().str.strip_chars().replace("", None))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    empty = np.flatnonzero(~filled[: len(filled) - filled[::-1].argmax()])
    gap = int(lines[empty[0]]) + first.line if len(empty) else None
    table = Table(frame, origin, lines + first.line, False, separator, None, gap, table.notes).where(filled)
    while table.frame.width > 1 and table.frame[:, -1].null_count() == len(table):
        table.frame.drop_in_place(table.frame.columns[-1])
    return table.with_header() if headed else table


def _sample(head: list[str], separator: str) -> list[_Record]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    records, line = [], 1
    for fields in reader:
        fields = [field.strip() for field in fields]
        if any(fields):
            records.append(_Record(line, fields[:-1] if separator == " " and not fields[-1] else fields))
        line = reader.line_num + 1
    return records


def _dialect(head: list[str], suffix: str) -> tuple[str, int]:
    """The separator that cuts most lines into the same number of fields, and that number."""
    best, best_share = (",", 1), 0.0
    for separator in _SEPARATORS:
        lines = [line.replace("\t", " ") for line in head] if separator == " " else head
        widths = [len(record.fields) for record in _sample(lines, separator) if not record.is_remark]
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            continue
        width = max(counts, key=lambda width: (counts[width], width))
        share = counts[width] / len(widths)
        # Text is full of spaces, so they separate only where nothing else does.
        if separator == " " and (best_share > 0.5 or share < (1 if suffix in (".csv", ".tsv") else 0.5)):
            continue
        if share > max(best_share, 0.2):
            best, best_share = (separator, width), share
    return best


def _first_row(records: list[_Record], width: int, is_header: HeaderTest) -> tuple[_Record, bool]:
    """The first record below any titles, and whether it is known to be the header."""
    for record in records[:50]:
        if 2 * record.filled >= width and record.filled >= min(2, width) and is_header(record.fields):
            return record, True
    rows = [record for record in records if not record.is_remark] or records
    least = min(
        width // 2 + 1, *(record.filled for record in rows[len(rows) // 2 :] if record.filled > 1), width
    )
    return next((row for row in rows if row.filled >= least and len(row.fields) >= width), rows[0]), False


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(position + 1): pl.String for position in range(width)}


def _regular(body: bytes, separator: str, width: int) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The fast way, for text in which each record has exactly `width` fields. Lines count from 0."""
    mark = separator.encode()
    if mark + b' "' in body or (separator == " " and (b"  " in body or b"\n " in body or body[:1] == mark)):
        return None
    try:
        frame = pl.read_csv(body, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if frame.width != width:
        return None
    frame.columns = list(_schema(width))

    def inside(text: str) -> np.ndarray:
        counts = pl.sum_horizontal(pl.all().str.count_matches(text, literal=True))
        return frame.select(counts).to_series().to_numpy()

    # Polars pads a short record with nulls and says nothing, so the separators are counted.
    quoted = int(inside(separator).sum()) if b'"' in body else 0
    if body.count(mark) != frame.height * (width - 1) + quoted:
        return None
    lines = np.arange(frame.height)
    if body.count(b"\n") >= frame.height:
        lines[1:] += np.cumsum(inside("\n"), dtype=np.int64)[:-1]
    return frame, lines


def _irregular(
    body: bytes, separator: str, width: int, first_line: int, table: Table
) -> tuple[pl.DataFrame, np.ndarray]:
    """Record by record, for text with empty lines, remarks, loose quotes or faults."""
    line = 0
    skipped: list[tuple[int, str]] = []

    def fault(at: int, text: str) -> InputError:
        return InputError(f"{table.origin}, line {at + first_line}: {text}")

    def rows(quoting: int) -> Iterator[list[str | int]]:
        nonlocal line
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="\n")
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting)  # pyright: ignore[reportArgumentType]
        line, needed, footer = 0, 0, None
        skipped.clear()
        for fields in reader:
            needed = needed or 1 + max(at for at, field in enumerate(fields) if field.strip())
            if len(fields) != width and (joined := separator.join(fields).strip(separator + " \t")):
                if needed <= len(fields) and not "".join(fields[width:]).strip():
                    fields = (fields + [""] * width)[:width]
                elif _REMARK.match(joined) or len(fields) == 1:
                    skipped.append((line, joined))
                    footer = footer or (None if _REMARK.match(joined) else skipped[-1])
                else:
                    raise fault(
                        line,
                        f"found {len(fields)} fields in {brief(joined)}, expected {needed} as on line "
                        f"{first_line}; quote a value that holds {separator!r}, and leave no blank out",
                    )
            if len(fields) == width:
                if footer:
                    raise fault(footer[0], f"found 1 field, {brief(footer[1])}, expected {needed}")
                yield [*fields, line]
            line = reader.line_num

    # Tab-separated files often have no quoting at all, so that a quote is just a character.
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 1 + (separator == "\t")]:
        source, chunks = rows(quoting), []
        try:
            while chunk := list(islice(source, _CHUNK)):
                chunks.append(pl.DataFrame(chunk, schema={**_schema(width), "line": pl.Int64}, orient="row"))
        except csv.Error:
            continue
        if skipped:
            at, text = skipped[0]
            count = counted(len(skipped), "remark")
            table.note(f"skipped {count}, the first on line {at + first_line}: {brief(text)}.")
        frame = pl.concat(chunks)
        return frame.drop("line"), frame["line"].to_numpy()
    raise fault(line, 'found a quote that does not close its field; inside quotes, write a quote as ""')
