"""The Cora model and requests that the HTTP benchmarks share."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from harness import ONEHOP
from scipy.sparse import csr_array

from onehop.training.datasets import load_dataset


@contextmanager
def cora_models(models: Path | None) -> Generator[Path]:
    """A repository that holds `cora`: the given one or a temporary one, trained into if need be."""
    with tempfile.TemporaryDirectory() as scratch:
        models = models or Path(scratch)
        if not (models / "cora").exists():
            train = [ONEHOP, "train", "--dataset", "cora", "--name", "cora", "--models", str(models)]
            subprocess.run([*train, "--method", "dlpmmr", "--no-baselines"], stdout=sys.stderr, check=True)
        yield models


def cora_bodies() -> list[bytes]:
    graph = load_dataset("cora")
    return [
        json.dumps({"id": graph.ids[row], "features": features}, separators=(",", ":")).encode()
        for row, features in enumerate(csr_array(graph.x).toarray().tolist())
    ]
