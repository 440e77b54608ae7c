"""The compiled reader may decline any node, but must read the others as the parser and the encoder do."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import make_bundle

from onehop.core import Limits, OneHopError, Predictor
from onehop.core.block import Block
from onehop.core.compiled.hop import FRESH
from onehop.core.encoding import Encoder, FeatureSchema
from onehop.core.errors import NotJSONError, TooLargeError
from onehop.core.parsing import MAX_KEYS, load_json, parse_request
from onehop.core.reader import Reader

COLUMNS = [
    {"name": "price", "kind": "number", "fill": 5, "flags_blanks": True, "unit": "$"},
    {"name": "new", "kind": "boolean", "fill": 1},
    {"name": "size", "kind": "category", "categories": ["3", "na", "x large"], "flags_blanks": True},
    {"name": "added", "kind": "date", "fill": 10, "order": "dmy"},
    {
        "name": "title",
        "kind": "text",
        "words": ["café", "toy", "火车", "null", "123456"],
        "flags_blanks": True,
    },
    {"name": "place", "kind": "vector", "length": 2},
    {"name": 'co"lör', "kind": "category", "categories": ["red"]},
]
SCHEMA = FeatureSchema(width=21, columns=COLUMNS, ignored=["label"])
ENCODER = Encoder(SCHEMA)
READER = Reader(ENCODER, Limits())
CLEAN = {
    "price": [9.5, -3, 1e30, "$1,200", None],
    "new": [True, False, "yes", 0, None],
    "size": ["X Large", 3, "3", "NA", "x large.", "huge", "", None],
    "added": ["2024-02-01", "1/2/24", None],
    "title": [
        "A big TOY-box",
        "toy",
        "null",
        "     ",
        "?!?!?!",
        "Café 火车",
        "a\ntoy",
        ["toy"],
        123456,
        None,
    ],
    "place": [[0, 2.5], "1 2", {"indices": [1], "values": [2]}, None],
    "label": ["x", [{"a": "}"}], None],
    'co"lör': ["RED", "blue"],
}
BAD = [1e39, float("nan"), [1], [1, 2, 3], {}, "x" * 1001, "toy " * 25_001]
rows = st.fixed_dictionaries({}, optional={name: st.sampled_from(values) for name, values in CLEAN.items()})
anything = st.sampled_from([*BAD, *(value for values in CLEAN.values() for value in values)])
mixed_rows = st.dictionaries(st.sampled_from([*CLEAN, "Price"]), anything, max_size=3)


def taken(bodies):
    """Which bodies were read. Those must have been read rightly."""
    block, _, unseen = READER.requests(bodies, b"")
    fresh = (block.status == FRESH).tolist()
    for at in np.flatnonzero(fresh):
        vector, count = ENCODER.encode(load_json(bodies[at])["features"])
        assert (block.x[at].tolist(), unseen.count(at)) == (vector.tolist(), count)
    return fresh


@settings(max_examples=300)
@given(st.lists(rows.filter(bool), min_size=1, max_size=3), st.booleans(), st.sampled_from([None, 1]))
def test_valid_columns_are_all_read(rows, escaped, indent):
    assert all(
        taken([json.dumps({"features": row}, ensure_ascii=escaped, indent=indent).encode() for row in rows])
    )


@settings(max_examples=300)
@given(st.lists(mixed_rows, max_size=3))
def test_bad_values_leave_other_requests_alone(rows):
    assert taken([json.dumps({"features": row}).encode() for row in [*rows, {"size": "huge"}]])[-1]


PIECES = [*'019.,-e []{}":\\\n\xe9', '"price":1,', '"size":null,', "null", "true"]


@settings(max_examples=1500)
@given(rows, st.integers(12, 150), st.integers(0, 2), st.lists(st.sampled_from(PIECES), max_size=2))
def test_columns_with_a_few_bytes_changed(row, at, cut, pasted):
    body = json.dumps({"features": row}).encode()
    at %= len(body)
    changed = body[:at] + "".join(pasted).encode() + body[at + cut :]
    assert len(taken([changed, body])) == 2


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    weight = np.random.default_rng(0).normal(size=(SCHEMA.width, 2)) / 1000
    nodes = {name: ENCODER.encode({"price": at})[0] for at, name in enumerate(["a", "b", "c", "7"])}
    return Predictor(make_bundle(tmp_path_factory.mktemp("m"), nodes=nodes, weight=weight, features=SCHEMA))


def answer(predictor, request):
    body = json.dumps(request).encode()
    checked = parse_request(body, Limits())
    scores = predictor.begin(checked)
    predictor.run([scores])
    return scores, predictor.answer(checked, scores)


def test_a_batch_of_raw_columns_is_read_as_one_block(predictor):
    nodes = [
        {"id": "a" if at % 2 else f"n{at}", "features": {"price": at, "size": "huge", "title": "{toy}"}}
        | ({"neighbors": ["b", "c", 7][: at % 4]} if at % 3 else {})
        for at in range(600)
    ]
    scores, found = answer(predictor, {"top_k": 1, "nodes": nodes, "gamma": 0.25})
    assert (type(scores.items), scores.unseen_categories) == (Block, 600)
    assert found == predictor.predict({"top_k": 1, "nodes": nodes, "gamma": 0.25})
    general = predictor.score([*nodes, {"id": "a", "neighbors": ["unknown"]}], 0.25)
    assert scores.probabilities == pytest.approx(general.probabilities[:-1], abs=1e-6)
    assert scores.neighbors_used == general.neighbors_used[:-1]


def test_an_error_in_a_batch_names_its_node(predictor):
    with pytest.raises(OneHopError, match=r"nodes\[1\].features.added"):
        answer(predictor, {"nodes": [{"features": {"price": 1}}, {"features": {"added": "soon"}}]})


def test_options_between_two_lists_of_nodes_are_not_lost(predictor):
    request = parse_request(b'{"nodes": [{"id": "a"}], "version": 9, "nodes": [{"id": "b"}]}', Limits())
    with pytest.raises(OneHopError, match="twice"):
        predictor.begin(request)


def test_a_value_nested_past_the_limit_is_declined():
    bodies = [b'{"features": {"label": %b}}' % (b"[" * depth + b"]" * depth) for depth in (5, 200)]
    assert taken(bodies) == [True, False]


def test_the_limit_on_keys_holds_whatever_the_first_node_has():
    schema = FeatureSchema(width=500, columns=[{"name": str(at), "kind": "number"} for at in range(500)])
    node = json.dumps({"features": dict.fromkeys(range(500), 1)}).encode()
    body = b'{"nodes": [{"id": "a"}%b]}' % ((b"," + node) * (MAX_KEYS // 500))
    with pytest.raises(TooLargeError, match="keys"):
        Reader(Encoder(schema), Limits()).batch(parse_request(body, Limits())["nodes"])


def test_broken_json_is_reported_before_an_option_that_the_model_lacks(predictor):
    with pytest.raises(NotJSONError):
        predictor.begin(parse_request(b'{"coverage": 0.9, "nodes": [{"id": a}]}', Limits()))
