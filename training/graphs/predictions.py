"""Scoring a file of graphs offline, with the answers that the server would give."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...core.errors import InputError
from ...core.predictor import Predictor
from ..tables.predictions import CHUNK, class_columns
from ..tables.table import counted
from ..tables.writing import write_csv, write_parquet
from .reading import GraphOptions, read_graphs


def predict_graphs(
    predictor: Predictor,
    source: Any,
    out: Path,
    options: GraphOptions | None = None,
    top_k: int | None = None,
    chunk: int = CHUNK,
    escape: bool = True,
) -> list[str]:
    """Write a row for each graph, in their order, and give notes for the user."""
    manifest = predictor.manifest
    if manifest.graphs is None:
        raise InputError(f"--graphs: {predictor.name} is a model of nodes; expected --nodes")
    if top_k is not None and top_k < 1:
        raise InputError(f"top_k: found {top_k}, expected 1 or more")
    request = {"graphs": [], "batch": True, "top_k": top_k}
    predictor.begin(request)  # An option that the model can't honour fails before the file is read.
    data = read_graphs(
        source, replace(options or GraphOptions(), label=manifest.label_column), labelled=False
    )
    if data.atoms and data.smiles and not manifest.graphs.smiles:
        raise InputError(f"--graphs: found SMILES, and {predictor.name} was not trained on molecules")
    ids, unseen = data.ids or [str(number + 1) for number in range(len(data.graphs))], 0

    def chunks() -> Iterator[pl.DataFrame]:
        nonlocal unseen
        for start in range(0, len(ids), chunk):
            part = slice(start, start + chunk)
            scores = predictor.begin(request | {"graphs": data.graphs[part]})
            predictor.run([scores])
            if scores.error and (found := re.match(r"graphs\[(\d+)\]\.(.*)", str(scores.error), re.S)):
                raise type(scores.error)(f"graph {start + int(found[1]) + 1} of {source}: {found[2]}")
            unseen += scores.unseen_categories
            scores.items = [{}] * len(scores.items)
            answers = predictor.answer(request, scores)["predictions"]
            columns = [pl.Series("id", ids[part], pl.String)]
            columns += [pl.Series("smiles", data.smiles[part])] if data.smiles else []
            for key in ("label", "confidence") if manifest.classes else ("value",):
                columns.append(pl.Series(key, [answer[key] for answer in answers]))
            yield pl.DataFrame(columns + (class_columns(answers, bool(top_k)) if manifest.classes else []))

    if out.suffix.lower() == ".parquet":
        write_parquet(chunks(), out)
    else:
        write_csv(chunks(), out, escape)
    return [
        *data.notes,
        *[f"Node features with a code that the model has not seen: {unseen:,}."] * bool(unseen),
        f"Wrote {counted(len(ids), 'row')} to {out}, by {predictor.name} version {predictor.version}.",
    ]
