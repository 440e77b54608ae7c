"""Scoring a table offline, with the answers that the server would give."""

import re
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from ...core.contract import Limits, check_request
from ...core.predictor import Predictor
from .loading import Source
from .options import TableOptions
from .questions import Questions, read_questions
from .table import counted
from .writing import write_csv, write_parquet

CHUNK = 4096
_CHUNKS_READ = 4


def predict_table(
    predictor: Predictor,
    nodes: Source,
    out: Path,
    edges: Source | None = None,
    *,
    request: Mapping[str, Any] | None = None,
    options: TableOptions | None = None,
    chunk: int = CHUNK,
    escape: bool = True,
) -> list[str]:
    """Write a row for each of `nodes`, in their order, and give notes for the user.

    `request` holds options of /predict: gamma, top_k and coverage. Nobody else may use `predictor` meanwhile.
    """
    request = check_request({**(request or {}), "nodes": []}, Limits())
    predictor.begin(request)  # An option that the model can't honour fails before the table is read.
    options = options or TableOptions(predictor.manifest.label_column)
    notes: dict[str, None] = {}
    tally: Counter[str] = Counter()

    def chunks() -> Generator[pl.DataFrame, None, None]:
        for questions in read_questions(predictor, nodes, edges, options, _CHUNKS_READ * chunk):
            notes.update(dict.fromkeys(questions.notes))
            tally["Rows"] += len(questions)
            with questions.introduced(chunk):
                yield from _scored(predictor, questions, request, chunk, edges is not None, tally)

    with closing(chunks()) as scored:
        if out.suffix.lower() == ".parquet":
            write_parquet(scored, out)
        else:
            write_csv(scored, out, escape)
    rows = counted(tally.pop("Rows"), "row")
    return [
        *notes,
        *(f"{what}: {count:,}." for what, count in tally.items() if count),
        f"Wrote {rows} to {out}, by {predictor.name} version {predictor.version}.",
    ]


def _scored(
    predictor: Predictor,
    questions: Questions,
    request: Mapping[str, Any],
    size: int,
    listed: bool,
    tally: Counter[str],
) -> Iterator[pl.DataFrame]:
    for start in range(0, len(questions), size):
        nodes = questions.chunk(start, min(start + size, len(questions)))
        scores = predictor.begin({**request, "nodes": nodes})
        predictor.run([scores])
        if scores.error and (
            found := re.match(r"nodes\[(\d+)\]\.(features\.)?(.*)", str(scores.error), re.S)
        ):
            place = questions.table.place(start + int(found[1]))
            raise type(scores.error)(
                f"{questions.table.origin}, {place}, {'column ' * bool(found[2])}{found[3]}"
            )
        answers = predictor.answer(request, scores)["predictions"]
        tally["Nodes scored with no neighbors"] += scores.neighbors_used.count(0)
        tally["Nodes with unknown neighbors"] += len(scores.unknown_neighbors)
        if not listed:  # With edges, some rows are encoded before their chunk, and not counted.
            tally["Categories that the model has not seen"] += scores.unseen_categories
        yield _frame(answers, request, listed)


def _frame(answers: list[dict[str, Any]], request: Mapping[str, Any], listed: bool) -> pl.DataFrame:
    types = {"id": pl.String, "label": pl.String, "confidence": pl.Float64, "neighbors_used": pl.Int64}
    columns = [pl.Series(key, [answer[key] for answer in answers], dtype) for key, dtype in types.items()]
    columns += class_columns(answers, bool(request.get("top_k")))
    for key, wanted in (("prediction_set", request.get("coverage")), ("unknown_neighbors", listed)):
        if wanted:
            columns.append(pl.Series(key, [answer.get(key, []) for answer in answers], pl.List(pl.String)))
    return pl.DataFrame(columns)


def class_columns(answers: list[dict[str, Any]], ranked: bool) -> list[pl.Series]:
    """A probability for each class; or, if `ranked`, a label and a probability for each rank."""
    probabilities = [answer["probabilities"] for answer in answers]
    values = zip(*(row.values() for row in probabilities), strict=True)
    if not ranked:
        named = zip(probabilities[0], values, strict=True)
        return [pl.Series(f"probability_{name}", shares) for name, shares in named]
    columns = []
    for rank, (labels, shares) in enumerate(zip(zip(*probabilities, strict=True), values, strict=True), 1):
        columns += [pl.Series(f"label_{rank}", labels), pl.Series(f"probability_{rank}", shares)]
    return columns
