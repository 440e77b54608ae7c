"""Models and stored nodes, as the read routes show them."""

import random
from itertools import islice
from typing import Any

import numpy as np

from ..core.errors import NotFoundError, brief
from ..core.graph import CachedGraph
from ..core.graphs.scoring import GraphScorer
from ..core.predictor import Predictor
from ..core.repository import versions
from .live import LiveModel
from .slot import Slot

_SAMPLED_NEIGHBORS = 1000


def summary(slot: Slot) -> dict[str, Any]:
    described: dict[str, Any] = {
        "name": slot.name,
        "version": None,
        "versions": versions(slot.model),
        "pinned": slot.selection.pinned,
        "not_served": {str(version): reason for version, reason in slot.held.items()},
    }
    if slot.active:
        predictor = slot.active.predictor
        described |= {
            "version": predictor.version,
            "method": predictor.manifest.method,
            "task": predictor.manifest.task,
            "device": predictor.device.name,
        }
    if slot.active and not (predictor := slot.active.predictor).whole_graphs:
        described |= {
            "nodes": predictor.graph.num_nodes,
            "edges": predictor.graph.num_edges,
            "graph_version": slot.active.graph_version,
        }
    if slot.log and (trouble := slot.log.trouble()):
        described["log_trouble"] = trouble
    return described


def details(slot: Slot) -> dict[str, Any]:
    if slot.active is None:
        return summary(slot)
    predictor = slot.active.predictor
    described = {
        **summary(slot),
        **predictor.manifest.model_dump(mode="json", exclude={"files", "calibration"}),
        "calibrated": predictor.manifest.calibration is not None,
        "device_reason": predictor.device.reason,
    }
    if predictor.whole_graphs:
        return described
    graph, unfit = predictor.graph, predictor.updater.unfit
    with graph.lock:
        examples = [{"id": graph.id_of(row), "reason": reason} for row, reason in islice(unfit.items(), 10)]
    return described | {"unfit_writes": {"nodes": len(unfit), "examples": examples}}


def stored_node(model: LiveModel, node_id: str, limit: int) -> dict[str, Any]:
    """Lists at most `limit` neighbors; `degree` counts them all."""
    graph = model.predictor.graph
    with graph.lock:
        row = graph.find(node_id)
        if row is None:
            raise NotFoundError(f"id: found {brief(node_id)}, expected a node of the graph")
        rows, weights = graph.incoming[row]
        return {
            **_as_request(graph, row, limit),
            "neighbor_weights": np.ones(len(rows[:limit])) if weights is None else weights[:limit],
            "degree": len(rows),
            "label": graph.label_of(row),
            "graph_version": model.graph_version,
        }


def samples(predictor: Predictor, count: int) -> list[dict[str, Any]]:
    """Up to `count` random stored nodes, or sample graphs, each a valid request."""
    if isinstance(predictor.scorer, GraphScorer):
        return predictor.scorer.samples[:count]
    graph, nodes = predictor.graph, []
    for row in random.Random(0).sample(range(graph.num_rows), min(graph.num_rows, 4 * count)):
        with graph.lock:
            if graph.exists(row) and row not in graph.unusable and len(nodes) < count:
                nodes.append(_as_request(graph, row, _SAMPLED_NEIGHBORS))
    return nodes


def _as_request(graph: CachedGraph, row: int, limit: int) -> dict[str, Any]:
    neighbors = [graph.id_of(other) for other in graph.incoming[row][0][:limit].tolist()]
    return {"id": graph.id_of(row), "features": graph.features_of(row), "neighbors": neighbors}
