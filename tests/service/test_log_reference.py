"""After any writes, restarts, compactions and retrainings, answers equal a slow reference's."""

import shutil
import tempfile
from contextlib import closing, nullcontext
from itertools import product
from pathlib import Path
from uuid import uuid4

import numpy as np
import orjson
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from log_server import log_server
from tiny import CLASSES, EDGES, OWN, features, make_bundle

from onehop.core import Limits, OneHopError, Predictor
from onehop.core.errors import UnavailableError
from onehop.core.updates import check_update
from onehop.service.compaction import compact
from onehop.service.live import LiveModel
from onehop.service.state import open_current
from onehop.service.store import open_store

NAMES = ["a", "b", "c", "x", "y"]
names = st.sampled_from(NAMES)
vectors = st.sampled_from([0.1, 0.3, 0.8]).map(lambda share: features(share, 1 - share))
nodes = st.fixed_dictionaries(
    {"id": names}, optional={"features": vectors, "label": st.sampled_from([*CLASSES, None])}
)
pairs = st.tuples(names, names).map(list)
parts = {
    "nodes": st.lists(
        nodes | st.fixed_dictionaries({"id": names, "features": vectors}), min_size=1, max_size=2
    ),
    "add_edges": st.lists(pairs | st.tuples(names, names, st.just(2.5)).map(list), min_size=1, max_size=2),
    "remove_edges": st.lists(pairs, min_size=1, max_size=4),
    "remove_nodes": st.lists(names, min_size=1, max_size=1),
}
updates = st.one_of(
    *(st.fixed_dictionaries({key: part}) for key, part in parts.items()),
    st.fixed_dictionaries({}, optional=parts),
)


class Reference:
    def __init__(self, directed):
        self.directed, self.labels, self.edges = directed, {}, {}
        self.features = {name: features(*own) for name, own in OWN.items()}
        self.apply({"add_edges": EDGES})

    def apply(self, update):
        for a, b in update.get("remove_edges", []):
            self.edges = {edge: weight for edge, weight in self.edges.items() if edge not in self.ways(a, b)}
        for name in update.get("remove_nodes", []):
            self.features.pop(name, None)
            self.labels.pop(name, None)
            self.edges = {edge: weight for edge, weight in self.edges.items() if name not in edge}
        for node in update.get("nodes", []):
            self.features[node["id"]] = node.get("features") or self.features[node["id"]]
            self.labels[node["id"]] = node.get("label", self.labels.get(node["id"]))
        for a, b, *weight in update.get("add_edges", []):
            self.edges |= dict.fromkeys(self.ways(a, b) if a != b else [], weight[0] if weight else 1)

    def ways(self, a, b):
        return [(a, b)] if self.directed else [(a, b), (b, a)]

    def red(self, name):
        def own(node):
            return np.exp(self.features[node][0])

        weights = {a: weight for (a, b), weight in self.edges.items() if b == name}
        messages = [{"red": 1, "blue": 0}.get(self.labels.get(a), own(a)) for a in weights]
        return (
            (own(name) + np.average(messages, weights=list(weights.values()))) / 2 if weights else own(name)
        )


class LiveGraph(RuleBasedStateMachine):
    def __init__(self, server=None):
        super().__init__()
        self.server = server

    @initialize(directed=st.booleans())
    def start(self, directed):
        self.root = Path(tempfile.mkdtemp())
        self.models, self.folder = self.root / "models", self.root / "state/tiny"
        self.erase()
        self.options = {"directed": directed, "label_mode": "replace"}
        self.bundles = [make_bundle(self.models, **self.options)]
        self.log, self.reference, self.exported = self.store.open_log(), Reference(directed), None
        self.restart(0)

    @rule(batch=st.lists(updates, min_size=1, max_size=6))
    def write(self, batch):
        for update in batch:
            try:
                entry = self.model.predictor.updater.prepare(check_update(update, Limits()))
            except OneHopError:
                continue
            self.log.append([orjson.dumps(entry)])
            self.model.catch_up()
            self.reference.apply(update)

    @rule(back=st.integers(0, 2))
    def restart(self, back):
        self.log.close()
        self.log = self.store.open_log()
        bundle = self.bundles[-1 - back % len(self.bundles)]
        self.model = LiveModel(Predictor(bundle, threads=1), self.log)

    @rule(back=st.integers(0, 2), remembered=st.sampled_from([0, 0, 2]))
    def compact_and_restart(self, back, remembered=0):
        compact(self.log, self.models / "tiny", remembered=remembered)
        self.restart(back)

    @rule()
    def export(self):
        predictor = open_current(self.models, self.state, exporting=True)
        stored = list(predictor.graph.stored_nodes())
        self.exported = {
            "nodes": {node.id: node.features for node in stored},
            "labels": {node.id: node.label for node in stored if node.label},
            "edges": list(predictor.graph.stored_edges()),
            "includes": predictor.stamp,
        }

    @rule()
    def train_from_the_export(self):
        if self.exported:
            self.bundles.append(make_bundle(self.models, **self.exported, **self.options))
            self.restart(0)

    @invariant()
    def answers_match(self):
        predictor, reference = self.model.predictor, self.reference
        assert sorted(node.id for node in predictor.graph.stored_nodes()) == sorted(reference.features)
        assert predictor.graph.num_nodes == len(reference.features)
        assert predictor.graph.num_edges == len(reference.edges) // (1 if reference.directed else 2)
        scores = predictor.score([{"id": name} for name in reference.features])
        assert scores.probabilities[:, 0] == pytest.approx(
            list(map(reference.red, reference.features)), abs=1e-6
        )

    def teardown(self):
        if hasattr(self, "log"):
            self.log.close()
            shutil.rmtree(self.root)

    def erase(self):
        """Start again with no state."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.state = f"{self.server.url}?prefix={uuid4().hex}" if self.server else self.folder.parent
        self.store = open_store(self.state, "tiny")


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def server(request, tmp_path_factory):
    with (
        log_server(tmp_path_factory.mktemp("redis")) if request.param == "redis" else nullcontext() as server
    ):
        yield server


def test_any_history_gives_the_references_answers(server):
    steps = settings(max_examples=20 if server else 50, stateful_step_count=25)
    run_state_machine_as_test(lambda: LiveGraph(server), settings=steps)


@pytest.fixture
def machine(server):
    machine = LiveGraph(server)
    machine.start(False)
    yield machine
    machine.teardown()


def test_endless_churn_leaves_nothing_behind(machine):
    for number in range(50):
        name = f"visitor-{number}"
        machine.write(
            [
                {
                    "nodes": [{"id": name, "features": features(0.5, 0.5)}],
                    "add_edges": [[name, "a"], ["b", "7"]],
                }
            ]
        )
        if number % 10 == 0:
            machine.compact_and_restart(0)
        machine.write([{"remove_nodes": [name], "remove_edges": [["7", "b"]]}])
    assert machine.model.predictor.graph.num_rows == len(OWN) + 1
    machine.compact_and_restart(0)
    assert machine.log.read(0) == (100, [])
    assert len(list(machine.log.snapshot())) == 1


def test_many_edges_at_once_find_stored_new_and_removed_nodes(machine):
    machine.write([{"nodes": [{"id": "x", "features": features(0.3, 0.7)}], "remove_nodes": ["c"]}])
    edges = [[a, b, 1 + at] for at, (a, b) in enumerate(product(["a", "b", "x", "y"], repeat=2))]
    update = {"nodes": [{"id": "y", "features": features(0.8, 0.2)}], "add_edges": edges}
    with pytest.raises(OneHopError, match=r"add_edges\[16\]: found .c."):
        machine.model.predictor.updater.prepare(update | {"add_edges": [*edges, ["a", "c", 1]]})
    machine.write([update])
    assert machine.model.graph_version == 2
    machine.answers_match()
    machine.write([{"remove_edges": [list(pair) for pair in product("acxz", "bcy")]}])
    machine.answers_match()


def test_a_removal_reaches_a_later_bundle_that_holds_the_thing(machine):
    machine.write([{"remove_nodes": ["z"], "remove_edges": [["b", "c"]]}])
    machine.compact_and_restart(0, remembered=2)
    nodes = machine.reference.features | {"z": [0, 0]}
    machine.bundles.append(make_bundle(machine.models, nodes=nodes, edges=[*EDGES, ("b", "c"), ("z", "a")]))
    machine.compact_and_restart(0, remembered=0)
    machine.answers_match()


def test_a_removal_after_an_export_outlives_compaction(machine):
    machine.write([{"nodes": [{"id": "x", "features": features(0.5, 0.5)}], "add_edges": [["b", "c"]]}])
    machine.export()
    machine.write([{"remove_nodes": ["x"], "remove_edges": [["b", "c"]]}])
    machine.compact_and_restart(0)
    machine.train_from_the_export()
    machine.answers_match()


def test_old_writes_are_not_replayed_over_an_edited_export(machine):
    machine.write([{"nodes": [{"id": "alone", "features": features(0.5, 0.5)}]}])
    machine.export()
    machine.exported["nodes"]["alone"] = machine.reference.features["alone"] = features(0.01, 0.99)
    machine.train_from_the_export()
    machine.answers_match()
    machine.compact_and_restart(0)
    machine.answers_match()


def test_writes_to_a_new_log_are_not_skipped_for_an_old_stamp(machine):
    machine.write([{"remove_nodes": ["b"]}, {"remove_nodes": ["c"]}])
    machine.export()
    machine.log.close()
    machine.erase()
    machine.train_from_the_export()
    machine.write([{"remove_nodes": ["a"]}])
    machine.restart(0)
    machine.answers_match()


def test_a_worker_left_behind_by_a_trim_stops_answering(machine):
    with closing(machine.store.find_log()) as paused:
        machine.model = LiveModel(Predictor(machine.bundles[0], threads=1), paused)
        machine.log.append([b'{"remove_nodes": ["a"]}'])
        compact(machine.log, machine.models / "tiny")
        paused.sync()
        with pytest.raises(UnavailableError, match="fell behind"):
            machine.model.catch_up()


def test_a_damaged_snapshot_is_refused(machine):
    machine.write([{"remove_nodes": ["a"]}])
    machine.compact_and_restart(0)
    machine.log.save_snapshot(1, list(machine.log.snapshot())[:1])
    with pytest.raises(OneHopError, match=r"cannot read .*snapshot.*found 0 changes"):
        machine.restart(0)
