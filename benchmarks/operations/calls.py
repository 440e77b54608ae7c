"""The Python API, in this process."""

import numpy as np

from onehop.core import Predictor
from onehop.core.graphs.whole import WholeGraph
from onehop.service.state import open_current

from .setting import Setting
from .stopwatch import Stopwatch


def measure(setting: Setting, watch: Stopwatch) -> None:
    watch.time("Predictor(path)", lambda: Predictor(setting.models / "table", "cpu"))
    watch.time(
        "open_current, after those writes", lambda: open_current(setting.models, setting.state, "table")
    )

    predictor, count = Predictor(setting.models / "table", "cpu"), 1000 * setting.scale
    nodes, amount = setting.nodes(count), f"{count:,} nodes"
    stored = [{"id": node["id"]} for node in nodes]
    x = np.random.default_rng(0).random((count, predictor.manifest.features.width), np.float32)
    vectors = [node | {"features": vector} for node, vector in zip(stored, x, strict=True)]
    for what, given in {"raw columns": nodes, "ids": stored, "NumPy vectors": vectors}.items():
        watch.time(f"Predictor.predict, one of {what}", lambda given=given: predictor.predict(given[0]))
        watch.time(f"Predictor.score, {what}", lambda given=given: predictor.score(given), amount)

    whole, (graph,) = Predictor(setting.models / "graphs", "cpu"), setting.graphs(1, 20 * setting.scale)
    graphs = [WholeGraph.of(np.array(g["nodes"]), np.array(g["edges"])) for g in setting.graphs(count // 10)]
    watch.time("Predictor.predict, a graph", lambda: whole.predict(graph), f"{len(graph['nodes'])} nodes")
    watch.time("Predictor.score_graphs", lambda: whole.score_graphs(graphs), f"{len(graphs):,} graphs")
