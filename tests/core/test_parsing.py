"""The array-reading parser must agree with the general one on every body."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import make_bundle

from onehop.core import Limits, OneHopError, Predictor
from onehop.core.errors import NotJSONError, TooLargeError
from onehop.core.parsing import MAX_KEYS, load_json, load_with_arrays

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


def outcome(predictor, load, *arguments):
    try:
        return predictor.predict(load(*arguments))
    except OneHopError as error:
        return type(error), str(error).partition(":")[0]


@settings(max_examples=600)
@given(requests, st.sampled_from([b"", b'"features": [5, 1], ', b'"id": "c", ', b'"id\\u0000": 1, ', b"["]))
def test_both_parsers_give_the_same_outcome(predictor, request, extra):
    body = json.dumps(request).encode().replace(b"{", b"{" + extra, 1) + PADDING
    assert outcome(predictor, load_with_arrays, body, Limits()) == outcome(predictor, load_json, body)


def test_well_formed_features_become_arrays():
    body = b'{"nodes": [{"features": [1, 2.5], "neighbors": ["a", 3]}]}' + PADDING
    (node,) = load_with_arrays(body, Limits())["nodes"]
    assert isinstance(node["features"], np.ndarray)
    assert (node["features"].tolist(), node["neighbors"]) == ([1, 2.5], ["a", 3])


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'{"a":' + b"[" * 100_000, b'{"id": "\\ud800"}'])
def test_what_is_not_json_is_called_so(body):
    with pytest.raises(NotJSONError):
        load_with_arrays(body, Limits())


def test_a_body_of_countless_lists_is_refused():
    with pytest.raises(TooLargeError):
        load_with_arrays(b'{"id": [' + b"[]," * MAX_KEYS + b"[]]}", Limits())
