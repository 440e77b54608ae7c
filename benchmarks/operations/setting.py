"""Generated models and requests at one scale: `table` for nodes, and `graphs` for whole graphs."""

import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from generated import mixed_tables, ring_graphs

from onehop import training

_TRAINING_S = 10


@dataclass(frozen=True)
class Setting:
    scale: int
    folder: Path

    @property
    def models(self) -> Path:
        return self.folder / "models"

    @property
    def state(self) -> Path:
        return self.folder / "state"

    @cached_property
    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return mixed_tables(10_000 * self.scale)

    def trained(self, cache: Path) -> Path:
        """A repository in the cache. `table` has two versions, alike, to choose between."""
        models = cache / "commands" / f"scale-{self.scale}"
        options: dict[str, Any] = {"models": models, "baselines": False, "time_budget": _TRAINING_S}
        if not (models / "table" / "2").exists():
            print(f"Training in {models}", file=sys.stderr)
            shutil.rmtree(models, ignore_errors=True)
            training.train(graphs=ring_graphs(100, 20), name="graphs", **options)
            first = training.train(*self.tables, label="label", name="table", **options).path
            shutil.copytree(first, first.with_name("2"))
        return models

    def ids(self, count: int, seed: int = 0) -> list[str]:
        """Distinct stored nodes."""
        ids = self.tables[0]["id"]
        return ids.gather(np.random.default_rng(seed).choice(len(ids), count, replace=False)).to_list()

    def nodes(self, count: int) -> list[dict[str, Any]]:
        """Stored nodes with their raw columns, as requests."""
        rows = self.tables[0].drop("label").head(count).to_dicts()
        return [{"id": row.pop("id"), "features": row} for row in rows]

    def graphs(self, count: int, nodes: int = 20) -> list[dict[str, Any]]:
        return [{"nodes": each["nodes"], "edges": each["edges"]} for each in ring_graphs(count, nodes)]
