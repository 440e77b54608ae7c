"""Scored nodes, as the predictions of an answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from .block import Block
from .classes import Classes
from .compiled.writing import MOST_RANKED
from .manifest import Manifest
from .scores import Scores, name_of


class Presenter:
    def __init__(self, manifest: Manifest) -> None:
        self._classes, self._calibration = Classes(manifest.classes), manifest.calibration

    def __call__(self, request: Mapping[str, Any], scores: Scores, as_json: bool) -> Any:
        """A list of dicts or, if `as_json` allows and nothing but the usual fields is wanted, its JSON."""
        if as_json and scores.batch and len(scores.items) > 1 and _is_plain(request, scores):
            used = np.array(scores.neighbors_used)
            top_k = np.full(len(used), request.get("top_k") or 0)
            text, _ = self._classes.written(scores.probabilities, used, top_k, scores.keys, b"},")
            return orjson.Fragment(b"".join((b"[", text[:-1].data, b"]")))
        shown = self._classes.shown(scores.probabilities, request.get("top_k"))
        predictions: list[dict[str, Any]] = [
            {"id": name_of(node), "label": a, "confidence": b, "probabilities": c, "neighbors_used": used}
            for node, (a, b, c), used in zip(scores.items, shown, scores.neighbors_used, strict=False)
        ]
        for at, names in scores.unknown_neighbors.items():
            predictions[at]["unknown_neighbors"] = names
        if (coverage := request.get("coverage")) and (fitted := self._calibration):
            alone, linked = fitted.alone.threshold(coverage), fitted.with_neighbors.threshold(coverage)
            for prediction, row in zip(predictions, scores.probabilities.tolist(), strict=True):
                least = linked if prediction["neighbors_used"] else alone
                prediction["prediction_set"] = [name for name, p in self._classes.ranked(row) if p >= least]
        for at, found in enumerate(scores.explanations):
            predictions[at]["explanation"] = found
        return predictions


def _is_plain(request: Mapping[str, Any], scores: Scores) -> bool:
    """An empty id is not plain either, since among the keys it stands for none."""
    if scores.explain or scores.unknown_neighbors or request.get("coverage"):
        return False
    if (request.get("top_k") or 0) > MOST_RANKED:
        return False
    return isinstance(scores.items, Block) or "" not in [node.get("id") for node in scores.items]
