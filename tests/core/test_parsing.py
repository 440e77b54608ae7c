"""The array-reading parser must agree with the general one on every body."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import make_bundle

from onehop.core import Limits, OneHopError, Predictor
from onehop.core.contract import check_request
from onehop.core.errors import NotJSONError, TooLargeError
from onehop.core.parsing import MAX_KEYS, load_json, load_with_arrays, parse_request

PADDING = b" " * 400
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["a", "[", "\0", 2**70])
junk = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner)
)
numbers = st.floats(-9, 9) | st.integers(-9, 9)
fields = {
    "id": st.sampled_from(["a", "b", 7, "new", "[x]"]),
    "features": st.lists(numbers, min_size=2, max_size=2)
    | st.sampled_from([[[1], [2]], [[1, 2]], [[], 1, 2]]),
    "neighbors": st.lists(st.sampled_from(["a", "c", 7, "new"]), max_size=3),
}
nodes = st.fixed_dictionaries({}, optional=fields) | st.fixed_dictionaries(
    {},
    optional={key: value | junk | st.lists(scalars, min_size=2, max_size=2) for key, value in fields.items()},
)
requests = nodes | st.fixed_dictionaries({"nodes": st.lists(nodes, max_size=3) | junk}) | junk


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return Predictor(make_bundle(tmp_path_factory.mktemp("models")))


def outcome(predictor, parse, body):
    try:
        request = parse(body, Limits())
        scores = predictor.begin(request)
        predictor.run([scores])
        return predictor.answer(request, scores)
    except OneHopError as error:
        return type(error), str(error).partition(":")[0]


def assert_same_outcome(predictor, body):
    general = outcome(predictor, lambda body, limits: check_request(load_json(body), limits), body)
    assert outcome(predictor, parse_request, body) == general


EXTRAS = [b"", b'"features": [5, 1], ', b'"id": "c", ', b'"id\\u0000": 1, ', b"[", b'"featur\\u0065s": 0, ']


@settings(max_examples=600)
@given(requests, st.sampled_from(EXTRAS))
def test_both_parsers_give_the_same_outcome(predictor, request, extra):
    assert_same_outcome(predictor, json.dumps(request).encode().replace(b"{", b"{" + extra, 1) + PADDING)


@settings(max_examples=600)
@given(st.integers(0, 90), st.integers(0, 3), st.text('0123456789.,-+eE []{}":\\\n', max_size=3))
def test_they_agree_on_a_body_with_a_few_bytes_changed(predictor, at, cut, pasted):
    body = b'{"nodes": [{"id": "a\\"", "features": [0.0,-1.5e-3]}, {"features": [0, 12.25], "id": "b"}]}'
    assert_same_outcome(predictor, body[:at] + pasted.encode() + body[at + cut :] + PADDING)


SPELLINGS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,21})(\.0{0,25}[0-9]{1,21})?([eE][-+]?[0-9]{1,2})?", fullmatch=True
)


@settings(max_examples=600)
@given(SPELLINGS | st.floats(-1e38, 1e38).map(repr))
def test_a_number_in_any_spelling_keeps_its_value(text):
    (found,) = load_with_arrays(b'{"features": [%b]}' % text.encode() + PADDING)[0]["features"]
    assert found == pytest.approx(json.loads(text), rel=6e-8, abs=1e-45)


def test_well_formed_features_become_the_rows_of_one_array():
    nodes = [{"features": [at, 0, 0.0, 2.5], "neighbors": ["a", 3]} for at in range(120)]
    document, matrix = load_with_arrays(json.dumps({"nodes": nodes}).encode())
    assert (matrix.dtype, matrix.tolist()) == (np.float32, [node["features"] for node in nodes])
    assert [node | {"features": node["features"].tolist()} for node in document["nodes"]] == nodes


def test_a_column_named_features_is_not_a_nodes():
    body = b'{"features": {"features": [1, 2]}}' + PADDING
    assert load_with_arrays(body) == ({"features": {"features": [1, 2]}}, None)


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'{"a":' + b"[" * 100_000, b'{"id": "\\ud800"}'])
def test_what_is_not_json_is_called_so(body):
    with pytest.raises(NotJSONError):
        load_with_arrays(body)


def test_a_body_of_countless_lists_is_refused():
    with pytest.raises(TooLargeError):
        load_with_arrays(b'{"id": [' + b"[]," * MAX_KEYS + b"[]]}")


def test_keys_count_with_a_space_before_the_colon_but_colons_in_text_do_not():
    with pytest.raises(TooLargeError):
        load_json(b"{" + b'"a" :1,' * MAX_KEYS + b'"a":1}')
    assert len(load_json(b'"%b"' % (b"1:" * (MAX_KEYS + 1)))) > MAX_KEYS
