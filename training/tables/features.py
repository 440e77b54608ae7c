"""The feature columns of a node table, together."""

from typing import NamedTuple, cast, get_args

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from ...core.encoding import FeatureSchema
from ...core.encoding.schema import Column, Kind
from ...core.errors import InputError, brief
from ...core.strings import Strings
from .columns import MAX_WORDS, fit_feature, storable
from .kinds import MAX_CATEGORIES, Unusable, kind_of
from .leaks import leak_notes
from .options import TableOptions
from .table import Table, counted, listed
from .vectors import Matrix, read_vectors, width_of

VECTOR_COLUMN = "features"
_CHUNK = 50_000


class Features(NamedTuple):
    schema: FeatureSchema
    x: Matrix
    rows: Strings | None
    notes: list[str]


def read_features(
    table: Table, reserved: list[str], split: str | None, labels: np.ndarray, options: TableOptions
) -> Features:
    """From every column but the `reserved` ones, which are the id and the label, and the `split`."""
    ignored = {table.column(name, "--ignore"): "you asked" for name in options.ignore}
    kinds: dict[str, Kind] = _given_kinds(table, options)
    before = {column.name: column for column in table.fitted.columns or []} if table.fitted else {}
    if table.fitted:
        earlier = (name for name in table.fitted.ignored if name not in kinds)
        ignored = dict.fromkeys(earlier, "the exported model ignores it") | ignored
        for name, column in before.items():
            kinds.setdefault(name, column.kind)
    if split:
        ignored[split] = "it gives the split"
    others = [name for name in table.frame.columns if name not in reserved]
    ignored = {name: ignored[name] for name in others if name in ignored}
    names = [name for name in others if name not in ignored]

    def finished(x: Matrix, columns: list[Column] | None, rows: Strings | None, notes: list[str]) -> Features:
        unused = table.fitted.ignored if table.fitted and columns is None else sorted({*reserved, *ignored})
        schema = FeatureSchema(width=width_of(x), columns=columns, ignored=unused)
        for reason in dict.fromkeys(ignored.values()):
            notes.append(
                f"Ignored {listed([name for name in ignored if ignored[name] == reason])}: {reason}."
            )
        return Features(schema, x, rows, notes)

    plain = not table.headed and not kinds and names and options.decimal != "comma"
    if plain and (x := nameless_numbers(table, names)) is not None:
        return finished(
            _joined([x], len(table)),
            None,
            None,
            [f"Features: {counted(len(names), 'number')} for each node."],
        )
    for name in names:
        kind = kinds.get(name) or kind_of(table, name)
        if isinstance(kind, Unusable):
            ignored[name] = kind.reason
        else:
            kinds[name] = kind
    names = [name for name in names if name not in ignored]
    if names == [VECTOR_COLUMN] and kinds[VECTOR_COLUMN] == "vector" and VECTOR_COLUMN not in before:
        x, blank = read_vectors(table, VECTOR_COLUMN, None)
        zeros = f", all zeros for the {blank.sum():,} with a blank" if blank.any() else ""
        return finished(x, None, None, [f"Features: {counted(width_of(x), 'number')} for each node{zeros}."])

    features = []
    for name in names:
        feature = fit_feature(table, name, kinds[name], options, before.get(name))
        if feature.column.size or name in before:
            features.append(feature)
        else:
            ignored[name] = "no two rows share a word" if kinds[name] == "text" else "it has no values"
    cells = {feature.column.name: feature.cells for feature in features}
    given = pl.DataFrame(
        {name: cells[name] if name in cells else storable(table.frame[name]) for name in others}
    )
    notes = _described([feature.column for feature in features], cells) + leak_notes(features, labels)
    columns, x = (
        [feature.column for feature in features],
        _joined([each.matrix for each in features], len(table)),
    )
    del features
    return finished(x, columns if others else None, _json_rows(given) if others else None, notes)


def _given_kinds(table: Table, options: TableOptions) -> dict[str, Kind]:
    kinds = {}
    for name, kind in options.kinds.items():
        if kind.lower() not in get_args(Kind):
            raise InputError(f"--kind: found {brief(kind)}, expected one of {', '.join(get_args(Kind))}")
        kinds[table.column(name, "--kind")] = cast(Kind, kind.lower())
    return kinds


def nameless_numbers(table: Table, names: list[str]) -> np.ndarray | None:
    """The columns as one float32 matrix, if every cell is a plain, finite number."""
    numbers = table.frame[names].select(pl.all().cast(pl.Float64, strict=False).cast(pl.Float32))
    x = numbers.to_numpy(order="c", writable=True)
    return x if np.isfinite(x).all() else None


def _joined(blocks: list[Matrix], rows: int) -> Matrix:
    """Side by side; sparse if that takes less than half of the memory."""
    width = sum(width_of(block) for block in blocks)
    filled = sum(np.count_nonzero(block) if isinstance(block, np.ndarray) else block.nnz for block in blocks)
    if 4 * filled < rows * width:
        return csr_array(hstack([csr_array(block) for block in blocks], "csr"))
    x, start = np.empty((rows, width), np.float32), 0
    for block in blocks:
        x[:, start : (start := start + width_of(block))] = (
            block if isinstance(block, np.ndarray) else block.toarray()
        )
    return x


def _json_rows(frame: pl.DataFrame) -> Strings:
    data, lengths = bytearray(), [np.zeros(1, np.int64)]
    for chunk in frame.iter_slices(_CHUNK):
        texts = chunk.to_struct().struct.json_encode()
        data += texts.str.join("").cast(pl.Binary).item()
        lengths.append(texts.str.len_bytes().to_numpy())
    return Strings(np.frombuffer(data, np.uint8), np.cumsum(np.concatenate(lengths)))


def _described(columns: list[Column], cells: dict[str, pl.Series]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for column in columns:
        details = []
        if column.kind in ("category", "text", "vector"):
            noun, limit = {"category": ("value", MAX_CATEGORIES), "text": ("word", MAX_WORDS)}.get(
                column.kind, ("number", None)
            )
            details.append(f"{'the commonest ' if column.size == limit else ''}{counted(column.size, noun)}")
        if column.kind == "number":
            details += ["decimal comma"] * (column.decimal == "comma") + [f"in {column.unit!r}"] * bool(
                column.unit
            )
        if column.kind == "date" and column.order:
            details.append("day first" if column.order == "dmy" else "month first")
        if blanks := cells[column.name].null_count():
            details.append(f"{blanks:,} blank")
        by_kind.setdefault(column.kind, []).append(
            brief(column.name) + f" ({', '.join(details)})" * bool(details)
        )
    return [
        f"{kind.capitalize()} columns: {', '.join(names[:40])}"
        + (f" and {len(names) - 40:,} more." if len(names) > 40 else ".")
        for kind, names in by_kind.items()
    ] or ["No feature columns."]
