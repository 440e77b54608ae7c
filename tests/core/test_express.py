"""The express path may decline any request, but must answer the others exactly as the general one does."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import make_bundle

from onehop.core import Limits, Predictor
from onehop.core.repository import EXAMPLE, find_models

PLAIN = [
    b'{"id":"a"}',
    b'{ "id" : 7 , "features" : [ 0.5 , -1e-2 ] }\n',
    b'{"features":[0,0.0],"id":"stranger"}',
    b'{"sparse_features": {"indices": [1, 0], "values": [2.5, 0]}, "id": "c"}',
    b'{"id": "b", "sparse_features": {"values": [3], "indices": [1]}}',
    b'{"features":[1,2],"neighbors":["b", 7,"b","a"],"id":"a","top_k":1}',
    b'{"neighbors": [ ], "id": "c", "top_k": 12}',
]
PIECES = [
    *'019.,-e []{}":\\\0\xe9',
    '"id":"b",',
    '"model":"tiny",',
    '"features":[1,2],',
    '"top_k":1,',
    '"neighbors":["c"],',
    "1e39",
]


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    edges = [("a", "b", 3.0), ("a", "c", 1.0), ("c", "7", 1.0)]
    return Predictor(make_bundle(tmp_path_factory.mktemp("models"), edges=edges), "cpu")


def declined(predictor, bodies, named=False):
    answers, winners, _ = predictor.answer_plain(bodies, named)
    expected = [
        answer and predictor.predict(json.loads(body)) for body, answer in zip(bodies, answers, strict=True)
    ]
    assert [answer and json.loads(answer) for answer in answers] == expected
    assert [predictor.manifest.classes[at] for at in winners] == [each["label"] for each in expected if each]
    return [answer is None for answer in answers]


def test_plain_requests_are_answered(predictor):
    assert declined(predictor, PLAIN) == [False] * len(PLAIN)


def test_the_model_must_be_named_as_expected(predictor):
    bodies = [b'{"id":"a"}', b'{"model":"tiny","id":"a"}', b'{"model":"other","id":"a"}']
    assert declined(predictor, bodies) == [False, True, True]
    assert declined(predictor, bodies, named=True) == [True, False, True]


@st.composite
def altered(draw):
    body = draw(st.sampled_from(PLAIN))
    at, pasted = draw(st.integers(0, len(body))), "".join(draw(st.lists(st.sampled_from(PIECES), max_size=2)))
    return body[:at] + pasted.encode() + body[at + draw(st.integers(0, 2)) :]


@settings(max_examples=1000)
@given(st.lists(altered(), max_size=3))
def test_altered_requests_never_change_their_neighbors_answers(predictor, bodies):
    last = declined(predictor, [*bodies, PLAIN[0]])[-1]
    assert last == any(b"\0" in body for body in bodies)


def test_writes_are_seen(tmp_path):
    predictor = Predictor(make_bundle(tmp_path), "cpu")
    nodes = [
        {"id": "new", "features": [1, 2]},
        {"id": "b", "features": [5, 0]},
        {"id": "x", "features": [0, 3]},
    ]
    update = {"nodes": nodes, "add_edges": [("new", "c", 2.0)], "remove_nodes": ["alone"]}
    predictor.updater.apply([predictor.updater.prepare(update)])
    bodies = [b'{"id":"%b"}' % name for name in (b"a", b"b", b"c", b"new", b"x", b"alone")]
    bodies += [b'{"id":"c","neighbors":["x","%b"]}' % name for name in (b"a", b"alone")]
    assert declined(predictor, bodies) == [False] * 5 + [True, False, True]


def test_a_list_past_the_limit_is_declined(tmp_path):
    predictor = Predictor(make_bundle(tmp_path), "cpu", limits=Limits(neighbors=2))
    assert declined(predictor, [b'{"id":"a","neighbors":["b","c"]}']) == [False]
    assert declined(predictor, [b'{"id":"a","neighbors":["b","c","b"]}']) == [True]


def test_raw_columns_are_answered_and_their_unseen_categories_counted(tmp_path):
    predictor = Predictor(find_models(tmp_path)[EXAMPLE], "cpu")
    node = predictor.graph.node(3)
    category = next(
        column.name for column in predictor.manifest.features.columns if column.kind == "category"
    )
    requests = [
        {"id": node.id, "features": node.features},
        {"features": {category: "never seen"}},
        {"id": node.id},
        {"features": {category: "never seen"}, "gamma": 1},
        {"features": {"no such column": 1}},
        {"id": "", "features": {}},
        {"features": {}, "model": "other"},
    ]
    bodies = [*(json.dumps(request).encode() for request in requests), b"{"]
    assert declined(predictor, bodies) == [False] * 3 + [True] * 5
    assert predictor.answer_plain(bodies, False).unseen_categories == 1


def test_an_empty_batch_reads_no_neighbors_after_a_write(tmp_path):
    predictor = Predictor(make_bundle(tmp_path), "cpu")
    predictor.updater.apply([predictor.updater.prepare({"add_edges": [("a", "7", 1.0)]})])
    assert predictor.scorer.neighbors_read(predictor.begin({"nodes": []})) == 0


def test_a_changed_hub_named_many_times_takes_the_memory_of_one(tmp_path):
    nodes = {str(at): [at % 3, 1] for at in range(3000)}
    predictor = Predictor(make_bundle(tmp_path, nodes=nodes, edges=[("0", at) for at in list(nodes)[2:]]))
    predictor.updater.apply([predictor.updater.prepare({"add_edges": [("0", "1", 2.0)]})])
    tracemalloc.start()
    try:
        scores = predictor.score([{"id": 0}, {"id": 1}, *[{"id": 0}] * 250])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert scores.neighbors_used == [2999, 1, *[2999] * 250]
    assert peak < 1 << 20
