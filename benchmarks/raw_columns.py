"""/predict with 20 raw columns against the same nodes sent as numbers, on one connection.

    python benchmarks/raw_columns.py

The server runs on one core and wrk on another. The forms take turns, and each figure is the median over
the rounds. Needs wrk and the `train` extra.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from harness import markdown, onehop_serve, serve, wrk
from read_tables import mixed_nodes, random_edges

from onehop.core.encoding import Encoder
from onehop.training import train


def tables() -> dict[str, pl.DataFrame]:
    mixed = mixed_nodes(2000)
    numbers = {f"number_{index}": pl.col(f"number_{index % 9 + 3}") + index for index in range(20)}
    narrow = {name: pl.col("category_3") for name in ("category_30", "category_100", "title")}
    return {
        "numbers": mixed.select("id", "label", **numbers),
        "no-text": mixed.with_columns(**narrow),
        "mixed": mixed,
    }


def bodies(nodes: pl.DataFrame, encoder: Encoder) -> dict[str, list[bytes]]:
    forms: dict[str, list[bytes]] = {"columns": [], "features": [], "sparse_features": []}
    for row in nodes.drop("label").to_dicts():
        name, vector = row.pop("id"), encoder.encode(row)[0]
        # The shortest spelling of each number, so that this side has no more to parse than it must.
        numbers = [int(value) if value.is_integer() else float(str(value)) for value in vector]
        places = np.flatnonzero(vector).tolist()
        sparse = {"indices": places, "values": [numbers[place] for place in places]}
        given = [{"features": row}, {"features": numbers}, {"sparse_features": sparse}]
        for form, features in zip(forms.values(), given, strict=True):
            form.append(json.dumps({"id": name, **features}, separators=(",", ":")).encode())
    return forms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, rows = parser.parse_args().rounds, []
    for name, nodes in tables().items():
        with tempfile.TemporaryDirectory() as models:
            edges = random_edges(nodes["id"], 5 * len(nodes))
            trained = train(nodes, edges, label="label", models=models, method="dlpmmr", baselines=False)
            schema = trained.predictor().manifest.features
            forms = bodies(nodes, Encoder(schema))
            times: dict[str, list[int]] = {form: [] for form in forms}
            with serve(onehop_serve(Path(models))) as server:
                for _ in range(rounds):
                    for form, sent in forms.items():
                        times[form].append(
                            wrk(server.url + "/predict", sent, connections=1, seconds=1).p50_us
                        )
        raw, dense, sparse = map(median, times.values())
        rows.append([name, schema.width, raw, dense, sparse, f"{raw / min(dense, sparse):.2f}"])
    print(markdown(["Table", "Inputs", "Raw, µs", "List, µs", "Sparse, µs", "Raw / the faster"], rows))


if __name__ == "__main__":
    main()
