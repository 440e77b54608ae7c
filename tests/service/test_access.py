import json
from http.client import HTTPResponse

import pytest
from running import onehop, serving
from tiny import make_bundle


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture
def root(tmp_path):
    make_bundle(tmp_path / "models")
    return tmp_path


def test_each_key_opens_its_own_routes(root):
    with serving(root, read_key="reader", write_key="writer") as server:

        def statuses(headers):
            posts = [("/predict", {"id": "a"}), ("/graph/updates", {}), ("/models/tiny/unpin", {})]
            gets = ["/graph/nodes/a", "/models/tiny/samples", "/metrics", "/v2/models/tiny", "/health/ready"]
            return [server.post(path, json=body, headers=headers).status_code for path, body in posts] + [
                server.get(path, headers=headers).status_code for path in gets
            ]

        for headers in ({}, bearer("wrong"), {"authorization": "Bearer"}, {"authorization": "Basic writer"}):
            assert statuses(headers) == [401] * 7 + [200]
        assert statuses(bearer("reader")) == [200, 403, 403] + [200] * 5
        assert statuses(bearer("writer")) == [200] * 8
        assert "stored node" not in str(server.get("/openapi.json").json()["paths"]["/predict"])


def test_remembered_headers_admit_only_the_same_request_again(root):
    def ask(connection, key, body, length):
        head = b"POST /predict HTTP/1.1\r\nauthorization: Bearer %b\r\ncontent-length: %d\r\n\r\n" % (
            key,
            length,
        )
        connection.sendall(head + body[:length])
        with HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.loads(response.read()).get("id")

    with serving(root, read_key="reader") as server, server.connect() as connection:
        assert [ask(connection, b"reader", b'{"id":"%b"}' % name, 10) for name in (b"a", b"b", b"z")] == [
            (200, "a"),
            (200, "b"),
            (404, None),
        ]
        assert ask(connection, b"reader", b'{"id":"a"}', 9) == (400, None)
        assert [ask(connection, b"raider", b'{"id":"a"}', 10) for _ in range(2)] == [(401, None)] * 2


def test_one_key_locks_everything(root):
    with serving(root, read_key="reader") as server:
        assert (server.update().status_code, server.post("/health/live", json={}).status_code) == (401, 401)
        assert server.post("/graph/updates", json={}, headers=bearer("reader")).status_code == 403


def test_without_keys_a_web_page_can_neither_read_nor_write(root):
    with serving(root, allowed_hosts="shop.internal") as server:

        def post(path, **headers):
            named = {key.replace("_", "-"): value for key, value in headers.items()}
            return server.post(path, content=b'{"id": "a"}', headers=named).status_code

        kind = "application/json"
        assert server.get("/graph/nodes/a", headers={"host": "rebound.example"}).status_code == 403
        assert post("/predict", content_type=kind, host="rebound.example") == 403
        assert post("/predict", content_type=kind, origin="http://page.example") == 403
        assert post("/v2/models/tiny/infer", origin="null") == 403
        assert [post("/graph/updates", content_type="text/plain"), post("/graph/updates")] == [415, 415]
        assert post("/predict", content_type=f"{kind}; charset=utf-8", host="Shop.Internal:80") == 200
        assert post("/predict", content_type=kind, origin=str(server.base_url)) == 200


def test_beyond_loopback_a_key_is_needed(root):
    run = onehop(root, "serve", "--host", "0.0.0.0", "--port", "0")
    assert (run.returncode, "ONEHOP_READ_KEY" in run.stderr) == (1, True)
