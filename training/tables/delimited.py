"""CSV and its relatives to a table of strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from typing import NamedTuple, TextIO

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


def read_delimited(
    text: TextIO, origin: str, suffix: str, is_header: HeaderTest, rows: int | None = None
) -> Iterator[Table]:
    """A table is headed only if `is_header` knows one of its rows, and only then comes in pieces."""
    csv.field_size_limit(2**31 - 1)
    head = [text.readline().removeprefix("\ufeff"), *islice(text, _SAMPLE - 1)]
    separator, width = _dialect(head, suffix)
    records = _sample(head, separator)
    if not records:
        raise InputError(f"{origin}: found an empty file, expected a table")
    first, headed = _first_row(records, width, is_header)
    table = Table(pl.DataFrame(), origin, headed=headed, separator=separator)
    if above := [record for record in records if record.line < first.line]:
        title = brief(head[above[0].line - 1].strip())
        table.note(f"skipped {counted(len(above), 'line')} above the table, starting with {title}.")

    head, width, line = head[first.line - 1 :], len(first.fields), first.line
    if rows is None or not headed:
        yield _filled(table, "".join(head).encode() + text.read().encode(), width, line)
        return
    blocks = _blocks(chain(head, text), separator, width, rows)
    header = "".join(next(blocks))
    for block in blocks:
        yield _filled(table, "".join([header, *block]).encode(), width, line)
        line += len(block)


def _blocks(lines: Iterator[str], separator: str, width: int, rows: int) -> Iterator[list[str]]:
    """The header's lines, then those of `rows` records at a time. A quoted cell may span lines."""
    ahead, behind = tee(lines)
    reader, taken = csv.reader(ahead, delimiter=separator, skipinitialspace=True), 0
    for count, fields in enumerate(reader):
        # A lone field at the end of a piece would pass for a footer.
        if count % rows == 0 and (len(fields) > 1 or width == 1 or not count):
            yield list(islice(behind, reader.line_num - taken))
            taken = reader.line_num
    yield list(behind)


def _filled(empty: Table, body: bytes, width: int, first_line: int) -> Table:
    """`body` is UTF-8 with "\\n" line ends, and starts with a row of `width` fields."""
    separator = empty.separator or ","
    body = (body.replace(b"\t", b" ") if separator == " " else body).rstrip(b"\n")
    frame, lines = _regular(body, separator, width) or _irregular(body, separator, width, first_line, empty)
    frame = frame.select(pl.all().str.strip_chars().replace("", None))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    gaps = np.flatnonzero(~filled[: len(filled) - filled[::-1].argmax()])
    gap = int(lines[gaps[0]]) + first_line if len(gaps) else None
    table = replace(empty, frame=frame, lines=lines + first_line, headed=False, empty_line=gap).where(filled)
    while table.frame.width > 1 and table.frame[:, -1].null_count() == len(table):
        table.frame.drop_in_place(table.frame.columns[-1])
    return table.with_header() if empty.headed else table


def _sample(head: list[str], separator: str) -> list[_Record]:
    lines = [line.replace("\t", " ") for line in head] if separator == " " else head
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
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
        widths = [len(record.fields) for record in _sample(head, separator) if not record.is_remark]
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
                        f"found {len(fields)} fields in {brief(joined)}, expected {needed} as in the first "
                        f"row; quote a value that holds {separator!r}, and leave no blank out",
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
