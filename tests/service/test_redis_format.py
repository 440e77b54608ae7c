"""What a release stored on a log server: formats/1's state, key by key. Add a file for a new layout."""

import json
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest
from log_server import log_server

from onehop.core.errors import OneHopError
from onehop.service.compaction import compact
from onehop.service.selection import Selection
from onehop.service.state import open_current
from onehop.service.store import open_store
from onehop.service.streams.layout import LAYOUT_FORMAT

FORMATS = Path(__file__).parent.parent / "formats"
MODELS = FORMATS / "1/models"


def load(client, stored):
    for key, fields in stored["hashes"].items():
        client.hset(key, mapping=fields)
    for key, entries in stored["streams"].items():
        for id, fields in entries.items():
            client.xadd(key, fields, id)
    for key, chunks in stored["lists"].items():
        client.rpush(key, *map(b64decode, chunks))
    client.mset(stored["strings"])


@pytest.mark.parametrize("number", range(1, LAYOUT_FORMAT + 1))
def test_stored_keys_give_the_answers_that_they_gave_then(tmp_path, number):
    with log_server(tmp_path) as server:
        load(server.client, json.loads((FORMATS / f"redis-{number}.json").read_bytes()))
        for name, expected in json.loads((FORMATS / "1/expected.json").read_bytes()).items():
            store = open_store(server.url, name)
            assert Selection.read(store).version == 1
            for _ in range(2):  # As stored, and after this release has written to it and compacted it.
                predictor = open_current(MODELS, server.url, name)
                assert len(list(predictor.graph.stored_edges())) == expected["edges"]
                for request, answer in expected["exchanges"]:
                    found = predictor.predict(request)["probabilities"]
                    assert found == pytest.approx(answer["probabilities"], abs=1e-5)
                with closing(store.find_log()) as log:
                    log.append([b"{}"])
                    compact(log, MODELS / name)
                    log.sync()
                    assert log.size() == 0

        server.client.hset(f"onehop:{{{name}}}:meta", "format", LAYOUT_FORMAT + 1)
        with pytest.raises(OneHopError, match="Upgrade it"):
            store.open_log()
