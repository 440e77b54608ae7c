"""An experiment's per-seed results: one JSON line each, appended as soon as it is measured."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .graphs.subjects import GraphSubject
from .plan import Cell
from .subjects import Subject

FILE = "results.jsonl"


class Results:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._found: dict[tuple[str, str, str], dict[int, dict[str, Any]]] = {}
        self.graphs: dict[str, str] = {}
        """For each dataset's name, the digest of the graph that it last stood for."""
        text = self.path.read_text("utf-8") if self.path.exists() else ""
        self._ends_mid_line = not text.endswith("\n") and bool(text)
        for line in text.splitlines():
            with suppress(json.JSONDecodeError):  # A line cut short by an interruption is measured again.
                self._keep(json.loads(line))

    def of(self, dataset: str, cell: Cell) -> dict[int, dict[str, Any]]:
        """Each seed's figures, if they are of this very graph and these very settings."""
        return self._found.get((dataset, self.graphs[dataset], cell.measurement.fingerprint), {})

    def add(self, subject: Subject | GraphSubject, seed: int, cell: Cell, figures: dict[str, Any]) -> None:
        record = {
            "dataset": subject.name,
            "seed": seed,
            "panel": cell.panel.title,
            "row": cell.row,
            "x": cell.x,
        }
        record |= {name: round(v, 4) if isinstance(v, float) else v for name, v in figures.items()}
        record |= {"graph": subject.digest, "settings": cell.measurement.fingerprint}
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" * self._ends_mid_line + json.dumps(record) + "\n")
        self._ends_mid_line = False
        self._keep(record)

    def _keep(self, record: dict[str, Any]) -> None:
        self.graphs[record["dataset"]] = record["graph"]
        self._found.setdefault((record["dataset"], record["graph"], record["settings"]), {})[
            record["seed"]
        ] = record
