"""A file or a data frame to a `Table`."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from ...core.encoding import FeatureSchema
from ...core.errors import InputError, brief
from .delimited import HeaderTest, read_delimited
from .files import Content, File, open_file
from .table import SCHEMA_KEY, Table

Source = str | PathLike[str] | pl.DataFrame | Any
"""A file's path, or a polars or pandas data frame."""

_FOREIGN = (".xlsx", ".xlsm", ".xls", ".ods", ".npy", ".npz", ".pkl", ".pt", ".feather", ".arrow")
_JSON = re.compile(rb'(\xef\xbb\xbf)?(\s*(\[\s*)?\{\s*["}]|\s*\[\s*\[)')


def load_tables(
    source: Source, content: Content, encoding: str, is_header: HeaderTest, rows: int | None = None
) -> Iterator[Table]:
    """One table; or, from Parquet or delimited text with a known header, pieces of about `rows` rows."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield Table(source.lazy().collect(), f"the {content} data frame")
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        yield Table(_from_pandas(source, content), f"the {content} data frame")
    elif not isinstance(source, str | PathLike):
        raise InputError(f"{content}: found a {type(source).__name__}, expected a path or a data frame")
    else:
        with open_file(Path(source), content) as file:
            if file.suffix in _FOREIGN:
                raise InputError(
                    f"{file.origin}: found a {file.suffix} file; save it as CSV, Parquet or JSON Lines"
                )
            if file.suffix == ".parquet" or file.stream.peek(5).startswith(b"PAR1\x15"):
                yield from _from_parquet(file, rows)
            else:
                yield from _from_text(file, encoding, is_header, rows)


def _from_text(file: File, encoding: str, is_header: HeaderTest, rows: int | None) -> Iterator[Table]:
    stream, origin, suffix, _ = file
    is_json = suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(stream.peek(100))
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InputError(f"--encoding: found {brief(encoding)}, expected a name such as cp1252") from None
    with text:
        try:
            if is_json:
                yield _from_json(text.read().removeprefix("\ufeff").encode(), origin)
            else:
                yield from read_delimited(text, origin, suffix, is_header, rows)
        except UnicodeDecodeError as error:
            good = stream.tell() - len(error.object) + error.start
            stream.seek(0)
            line = stream.read(good).count(b"\n") + 1
            raise InputError(
                f"{origin}, line {line}: found text that is not {encoding}; "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (UnicodeError, RecursionError) as error:
            raise InputError(f"{origin}: cannot be read: {error}") from None


def _from_parquet(file: File, rows: int | None) -> Iterator[Table]:
    source = file.path or io.BytesIO(file.stream.read())
    try:
        frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        schema = pl.read_parquet_metadata(source).get(SCHEMA_KEY)
        fitted, skipped = FeatureSchema.model_validate_json(schema) if schema else None, 0
        for piece in frame.collect_batches(chunk_size=rows) if rows else [frame.collect()]:
            yield Table(piece, file.origin, fitted=fitted, skipped=skipped)
            skipped += piece.height
    except (pl.exceptions.PolarsError, OSError, ValidationError) as error:
        raise InputError(f"{file.origin}: cannot be read as Parquet: {error}") from None


def _from_json(data: bytes, origin: str) -> Table:
    """JSON Lines or one array, of objects or of lists."""
    if data.lstrip()[:1] == b"{":
        try:
            frame = pl.read_ndjson(data, infer_schema_length=None)
            if frame.height == data.rstrip().count(b"\n") + 1:
                return Table(frame, origin, np.arange(1, frame.height + 1))
        except pl.exceptions.PolarsError:
            pass  # Mixed types and NaN are read below, and a fault gets its line there.
    records, lines = [], []
    whole = re.match(rb"\s*\[\s*([\[{]|$)", data) is not None
    for line, text in [(1, data)] if whole else enumerate(data.split(b"\n"), 1):
        try:
            if text.strip():
                records.append(json.loads(text, parse_constant=lambda word: None if word == "NaN" else word))
                lines.append(line)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{origin}, line {line + error.lineno - 1}: found {brief(error.doc[error.pos :])}, "
                f"expected a JSON object on each line, or one array of them ({error.msg})"
            ) from None
    if not records:
        raise InputError(f"{origin}: found an empty file, expected a table")
    records = records[0] if whole else records
    shape = list if isinstance(records[0], list) else dict
    table = Table(pl.DataFrame(), origin, None if whole else np.array(lines))
    for row, record in enumerate(records):
        if not isinstance(record, shape):
            raise InputError(f"{origin}, {table.place(row)}: found {brief(record)}, expected one row")
        if isinstance(record, list):
            records[row] = {str(position): value for position, value in enumerate(record, 1)}
    names = dict.fromkeys(name for record in records for name in record)
    frame = pl.DataFrame([series_of(name, [record.get(name) for record in records]) for name in names])
    return Table(frame, origin, table.lines)


def _from_pandas(frame: Any, content: Content) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    named = any(name is not None for name in frame.index.names)
    renumbered = (
        content == "nodes"
        and frame.index.is_unique
        and not np.array_equal(frame.index, np.arange(len(frame)))
    )
    if (named or renumbered) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"the {content} data frame: found two columns of one name, expected distinct names")
    columns = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(name, column.to_numpy(), nan_to_null=True))
            continue
        values = [None if blank else value for value, blank in zip(column, column.isna(), strict=True)]
        series = series_of(
            name, [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in values]
        )
        columns.append(series.cast(pl.String).cast(pl.Categorical) if column.dtype == "category" else series)
    return pl.DataFrame(columns)


def series_of(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column. Those of mixed types are spelled out, as a text file would have them."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float} and all(abs(value or 0) < 2**53 for value in values):
            return pl.Series(name, values, pl.Float64)
        if len(types) <= 1 and types <= {str, int, float, bool}:
            return pl.Series(name, values)
        if types == {list}:
            inner = {type(item) for value in values for item in value or ()}
            if inner <= {int, float} or inner == {str}:
                return pl.Series(name, values, pl.List(pl.String if str in inner else pl.Float64))
        if types == {dict}:
            keys = dict.fromkeys(key for value in values for key in value or ())
            fields = [series_of(str(key), [(value or {}).get(key) for value in values]) for key in keys]
            present = pl.Series([value is not None for value in values])
            return pl.DataFrame(fields).select(pl.when(present).then(pl.struct(pl.all())).alias(name))[name]
    except (OverflowError, TypeError, pl.exceptions.PolarsError):
        pass
    return spelled_cells(values).alias(name)


def spelled_cells(values: Iterable[Any]) -> pl.Series:
    """Any values as strings: JSON where they are lists or objects. Blanks stay blank."""

    def spelled(value: Any) -> str:
        as_json = isinstance(value, list | dict | bool)
        return json.dumps(value, default=str, ensure_ascii=False) if as_json else str(value)

    cells = [value if value is None or type(value) is str else spelled(value) for value in values]
    return pl.Series(cells, dtype=pl.String)
