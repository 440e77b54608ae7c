"""Bundles and logs that a release stored, on generated data. Add a folder for a new format; change none."""

import json
import shutil
from pathlib import Path

import pytest

from onehop.core.manifest import FORMAT
from onehop.service.log import LOG_FORMAT
from onehop.service.state import open_current

FORMATS = Path(__file__).parent.parent / "formats"


@pytest.mark.parametrize("number", range(1, max(FORMAT, LOG_FORMAT) + 1))
def test_stored_files_give_the_answers_that_they_gave_then(tmp_path, number):
    root = shutil.copytree(FORMATS / str(number), tmp_path / "copy")
    for name, expected in json.loads((root / "expected.json").read_bytes()).items():
        predictor = open_current(root / "models", root / "state", name)
        assert len(list(predictor.graph.stored_nodes())) == expected["nodes"]
        assert len(list(predictor.graph.stored_edges())) == expected["edges"]
        for request, answer in expected["exchanges"]:
            numbers = {key: pytest.approx(answer[key], abs=1e-5) for key in ("confidence", "probabilities")}
            assert predictor.predict(request) == answer | numbers
