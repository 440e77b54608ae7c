import shutil
import threading
from contextlib import closing

import pytest
from pytest import approx  # noqa: PT013
from running import eventually, onehop, serving
from tiny import OWN, features, make_bundle

from onehop.core.errors import InputError, OneHopError
from onehop.core.stamp import Stamp
from onehop.service.registry import Registry
from onehop.service.selection import select
from onehop.service.settings import Settings
from onehop.service.slot import Slot
from onehop.service.state import open_current

WIDER = {name: [*features(*own), 0] for name, own in OWN.items()}


@pytest.fixture
def models(tmp_path):
    make_bundle(tmp_path / "models", validation_score=0.8)
    return tmp_path / "models"


@pytest.fixture
def slot(models):
    slot = Slot(models / "tiny", Settings(models, models.parent / "state"), None)
    slot.refresh()
    return slot


def version(slot, action=None, number=None):
    if action:
        select(slot.model, slot.store, action, number)
    slot.refresh()
    return slot.serving().predictor.version


def test_a_swap_fails_no_request_and_carries_live_writes(models):
    with serving(models.parent) as server:
        server.update(nodes=[{"id": "x", "features": features(0.75, 0.25)}])
        answers, stop = [], threading.Event()

        def ask():
            while not stop.is_set():
                answers.append(server.predict(id="x").json().get("version"))

        asker = threading.Thread(target=ask)
        asker.start()
        eventually(lambda: answers)
        make_bundle(models, weight=[[2, 0], [0, 2]])
        eventually(lambda: answers[-1] == 2)
        stop.set()
        asker.join()
        assert set(answers) == {1, 2}
        assert [server.red("x"), server.red("x", version=1)] == approx([0.9, 0.75])

        assert "serves version 1" in onehop(models.parent, "rollback", "tiny").stdout
        eventually(lambda: server.predict(id="x").json()["version"] == 1)
        assert "tiny 1: serves\ntiny 2: waiting" in onehop(models.parent, "models").stdout


def test_writes_that_no_longer_fit_are_kept_and_reported(models):
    with serving(models.parent) as server:
        written = [{"id": name, "features": features(0.75, 0.25)} for name in ("x", "a")]
        server.update(nodes=written, add_edges=[["x", "b"]])
        make_bundle(models, nodes=WIDER)
        eventually(lambda: "features differ" in server.get("/models/tiny").json()["not_served"].get("2", ""))
        assert server.post("/models/tiny/promote", json={}).json()["version"] == 2
        assert server.get("/models/tiny").json()["unfit_writes"]["nodes"] == 2
        assert any("do not fit" in event["event"] for event in server.events())
        assert (server.predict(id="x").status_code, server.red("b")) == (422, approx(0.55))
        assert server.get("/graph/nodes/x").json()["features"] == approx(written[0]["features"])
        with pytest.raises(InputError, match="would lose them"):
            open_current(models, models.parent / "state", exporting=True)
        server.post("/models/tiny/rollback", json={})
        assert server.red("b") == approx(0.475)


def test_models_are_served_side_by_side(models):
    with serving(models.parent) as server:
        make_bundle(models, "other", gamma=1)
        eventually(lambda: server.predict(id="a").status_code == 422)
        server.update(model="tiny", remove_nodes=["c"])
        assert [server.red("a", model="tiny"), server.red("a", model="other")] == approx([0.55, 0.9])
        assert server.get("/graph/nodes/c?model=other").status_code == 200


def test_the_example_never_stands_in_for_a_missing_model(models):
    with serving(models.parent) as server:
        (models / "tiny").rename(models.parent / "away")
        eventually(lambda: server.get("/health/ready").status_code == 503)
        assert server.update(remove_nodes=["a"]).status_code == 503
        (models.parent / "away").rename(models / "tiny")
        eventually(lambda: server.predict(id="a").status_code == 200)


def test_a_restored_log_skips_the_numbers_that_a_waiting_version_includes(models, slot):
    with closing(slot.store.open_log()) as log:
        make_bundle(models, validation_score=0.1, includes=Stamp(log=log.id, graph_version=4))
        restarted = Slot(slot.model, Settings(models, models.parent / "state"), log)
        assert (version(restarted), log.append([b'{"remove_nodes": ["b"]}'])) == (1, 5)
        assert version(restarted, "promote") == 2
        assert restarted.serving().predictor.graph.find("b") is None


def test_one_models_fault_does_not_hold_up_another(models):
    make_bundle(models, "other")
    with closing(Registry(Settings(models, models.parent / "state"))) as registry:
        (models.parent / "state/other/serving.json").write_text("damaged")
        make_bundle(models, validation_score=0.8)
        with pytest.raises(OneHopError, match="is damaged"):
            registry.refresh()
        assert [registry.current(name).predictor.version for name in ("other", "tiny")] == [1, 2]


def test_a_spare_version_follows_the_log_without_stalling_the_caller(models):
    make_bundle(models, validation_score=0.8)
    with closing(Registry(Settings(models, models.parent / "state"))) as registry:
        slot, spare = registry.slot("tiny"), registry.find({"version": 1}, load=True)
        slot.log.append([b'{"remove_nodes": ["b"]}'])
        with spare.predictor.graph.lock:
            caller = threading.Thread(target=registry.catch_up)
            caller.start()
            caller.join(10)
            assert (caller.is_alive(), slot.active.graph_version, spare.graph_version) == (False, 1, 0)
        eventually(lambda: spare.graph_version == 1)


def test_a_new_bundle_under_a_rolled_back_number_takes_over(models, slot):
    bad = make_bundle(models)
    assert [version(slot), version(slot, "rollback")] == [2, 1]
    shutil.rmtree(bad)
    make_bundle(models, gamma=0.4)
    assert version(slot) == 2


def test_a_broken_version_is_refused_until_it_is_mended(models, slot):
    path = make_bundle(models) / "student.onnx"
    data = path.read_bytes()
    path.write_bytes(data[:-1])
    assert (version(slot), "student.onnx" in slot.held[2]) == (1, True)
    path.write_bytes(data)
    assert version(slot) == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"classes": ["red", "green"]}, "classes"),
        ({"nodes": WIDER}, "features"),
        ({"validation_score": 0.7}, "fell"),
    ],
)
def test_a_doubtful_version_waits_even_across_a_restart(models, slot, change, reason):
    make_bundle(models, **change)
    restarted = Slot(slot.model, Settings(models, models.parent / "state"), None)
    assert (version(slot), version(restarted), reason in slot.held[2]) == (1, 1, True)
    assert version(slot, "promote") == 2


def test_a_rollback_holds_until_something_newer_arrives(models, slot):
    make_bundle(models, validation_score=0.79)
    assert [version(slot), version(slot, "rollback"), version(slot)] == [2, 1, 1]
    make_bundle(models)
    assert [version(slot), version(slot, "rollback")] == [3, 1]


def test_a_pin_holds_until_it_is_lifted(models, slot):
    assert version(slot, "pin") == 1
    make_bundle(models)
    assert [version(slot), version(slot, "unpin"), version(slot, "pin", 1), version(slot)] == [1, 2, 1, 1]
