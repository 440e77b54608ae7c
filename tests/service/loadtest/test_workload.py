import json

import pytest

from onehop.core.errors import InputError
from onehop.service.loadtest import Target, read_bodies, sample_bodies

NODES = [{"id": name, "features": [0, 2.5], "neighbors": ["z"]} for name in "abc"]


def serving(mock, *documents, status=200):
    async def answer(number):
        body = json.dumps(documents[number])
        return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    return mock(answer)


def sampled(mock, names=("shop",), **options):
    server = serving(mock, {"models": [{"name": name} for name in names]}, {"nodes": NODES})
    return [json.loads(body) for body in sample_bodies(Target(server.url), **options)]


def test_the_mixed_shape_has_each_case_of_predict(mock):
    assert sampled(mock, shape="mixed") == [
        {"id": "a", "features": [0, 2.5]},
        {"id": "b"},
        {"features": [0, 2.5], "neighbors": ["z"]},
    ]


def test_the_sparse_shape_leaves_out_zeros(mock):
    assert sampled(mock, shape="sparse")[0]["sparse_features"] == {"indices": [1], "values": [2.5]}


def test_every_batch_is_full(mock):
    bodies = sampled(mock, shape="id", batch=2)
    assert [[node["id"] for node in body["nodes"]] for body in bodies] == [["a", "b"], ["c", "a"]]


def test_one_of_several_models_must_be_named(mock):
    assert sampled(mock, ["x", "y"], shape="id", model="y")[0] == {"id": "a", "model": "y"}
    with pytest.raises(InputError, match=r"\['x', 'y'\]; choose one with --model"):
        sampled(mock, ["x", "y"])


@pytest.mark.parametrize(("status", "advice"), [(401, "--key"), (200, "--requests"), (404, "answered 404")])
def test_a_refusal_says_what_to_do(mock, status, advice):
    with pytest.raises(InputError, match=advice):
        sample_bodies(Target(serving(mock, {"detail": "no"}, status=status).url))


@pytest.mark.parametrize("url", ["127.0.0.1:81/ml", "http://127.0.0.1:81/ml/", "127.0.0.1:81/ml/predict"])
def test_spellings_of_a_url_make_the_same_request(url):
    assert Target(url, key="k").post(b"{}") == (
        b"POST /ml/predict HTTP/1.1\r\nHost: 127.0.0.1:81\r\nAuthorization: Bearer k\r\n"
        b"Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
    )


@pytest.mark.parametrize("url", ["", "ftp://127.0.0.1", "127.0.0.1:x", "http://[::1", "me:secret@127.0.0.1"])
def test_a_bad_url_is_refused_without_echoing_a_password(url):
    with pytest.raises(InputError, match="the URL") as error:
        Target(url)
    assert "secret" not in str(error.value)


def test_a_key_cannot_add_a_header():
    with pytest.raises(InputError, match="the key"):
        Target("127.0.0.1", key="k\r\nX: y")


def test_a_file_saved_on_windows_replays_the_same(tmp_path):
    (tmp_path / "r").write_bytes('\ufeff{"id": "é"}\r\n\r\n{"id": 2}'.encode())
    assert read_bodies(tmp_path / "r") == ['{"id": "é"}'.encode(), b'{"id": 2}']


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"{}\n\n{", "line 3"), (b"[{}]", "line 1: not an object"), (b'{"\xe9": 1}', "UTF-8"), (b"\n", "empty")],
)
def test_a_bad_file_is_refused_by_line(tmp_path, content, message):
    (tmp_path / "r").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_bodies(tmp_path / "r")
