import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from running import serving
from tiny import features, make_bundle
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from onehop.core.errors import InputError
from onehop.service import tensors

X = np.array([features(0.5, 0.5), features(0.1, 0.9)], np.float32)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("server")
    make_bundle(root / "models")
    with serving(root) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.base_url.port}") as client:
        yield client


def inputs(binary=True, **arrays):
    return [
        triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, binary
        )
        for name, array in arrays.items()
    ]


def texts(*values):
    return np.array([value.encode() for value in values], object)


def test_health_and_metadata(client):
    assert (client.is_server_live(), client.is_server_ready(), client.is_model_ready("tiny", "1")) == (
        True,
    ) * 3
    assert (client.is_model_ready("other"), client.is_model_ready("tiny", "2")) == (False, False)
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.get_model_metadata("tiny")["inputs"][0] == {
        "name": "features",
        "datatype": "FP32",
        "shape": [-1, 2],
    }


@pytest.mark.parametrize(
    ("binary", "compression"), [(True, None), (False, None), (True, "gzip"), (True, "deflate")]
)
def test_tensors_in_each_form(client, binary, compression):
    result = client.infer(
        "tiny",
        inputs(
            binary,
            features=X,
            id=texts("a", ""),
            neighbors=texts("b"),
            neighbor_counts=np.array([-1, 1], np.int32),
        ),
        outputs=None
        if binary
        else [triton.InferRequestedOutput(n, False) for n in ("probabilities", "label")],
        request_id="r1",
        request_compression_algorithm=compression,
    )
    assert result.as_numpy("probabilities") == approx(np.array([[0.4, 0.6], [0.15, 0.85]]))
    assert result.as_numpy("label").astype(str).tolist() == ["blue", "blue"]
    assert result.get_response()["id"] == "r1"


def test_ids_alone_with_a_parameter(client):
    result = client.infer(
        "tiny", inputs(id=texts("a", "alone")), model_version="1", parameters={"gamma": 0.0}
    )
    assert result.as_numpy("confidence") == approx([0.7, 0.6])
    assert result.as_numpy("neighbors_used").tolist() == [2, 0]


def test_nested_json_data(server):
    body = {"inputs": [{"name": "features", "shape": [2, 2], "datatype": "FP32", "data": X.tolist()}]}
    assert server.post("/v2/models/tiny/infer", json=body).json()["outputs"][1]["data"] == approx([0.5, 0.9])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"features": X * np.nan}, "finite"),
        ({"features": X[:, :1]}, "list of 2"),
        ({"features": texts("a")}, "features"),
        ({"features": X, "id": texts("a")}, "numbers of nodes"),
        ({"id": texts("nobody")}, "nobody"),
        ({"id": texts("a"), "neighbors": texts("b")}, "neighbor_counts"),
        ({"input__0": X}, "input__0"),
    ],
)
def test_errors_reach_the_client(client, arrays, words):
    with pytest.raises(InferenceServerException, match=words):
        client.infer("tiny", inputs(**arrays))


@given(st.lists(st.text(max_size=4), min_size=1, max_size=3), st.integers(1, 12), st.binary(max_size=3))
def test_a_binary_body_reads_back_or_is_refused(names, cut, junk):
    body, length = triton.InferenceServerClient.generate_request_body(inputs(id=texts(*names), features=X))
    _, values = tensors.decode(body, str(length), 10)
    assert (list(values["id"]), values["features"].tolist()) == (names, X.tolist())
    with pytest.raises(InputError):
        tensors.decode(body[: -cut - 3] + junk, str(length), 10)


@pytest.mark.parametrize("order", [1, -1])
def test_long_json_tensors_keep_their_values(order):
    arrays = {"features": np.linspace(-1, 1, 200, dtype="f").reshape(100, 2), "id": np.arange(100) + 2**53}
    body, _ = triton.InferenceServerClient.generate_request_body(inputs(False, **arrays)[::order])
    _, values = tensors.decode(body, None, 100)
    assert {name: value.tolist() for name, value in values.items()} == {
        n: a.tolist() for n, a in arrays.items()
    }
