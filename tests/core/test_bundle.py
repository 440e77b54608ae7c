import json
import threading

import pytest
from tiny import make_bundle

from onehop.core import Predictor, bundle
from onehop.core.errors import BundleError, InputError, NotFoundError, UnavailableError
from onehop.core.repository import find_models, staging


def flip_last_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-2])


@pytest.mark.parametrize("damage", [flip_last_byte, truncate, lambda path: path.unlink()])
def test_any_damaged_file_is_refused_by_name(tmp_path, damage):
    folder = make_bundle(tmp_path)
    for path in sorted(folder.iterdir()):
        data = path.read_bytes()
        if path.name == bundle.MANIFEST_SUM:
            path.write_bytes(data.strip())
        damage(path)
        with pytest.raises(BundleError, match=path.name):
            Predictor(folder)
        path.write_bytes(data)


def test_an_edited_manifest_is_refused(tmp_path):
    path = make_bundle(tmp_path) / bundle.MANIFEST
    path.write_text(path.read_text().replace('"red"', '"green"'))
    with pytest.raises(BundleError, match="checksum"):
        Predictor(path.parent)
    path.write_text(json.dumps({"format": 99}))
    with pytest.raises(BundleError, match=r"format 99.*Upgrade"):
        Predictor(path.parent)


def test_a_large_file_is_checked_in_the_background(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "_SMALL_FILE", 0)
    folder = make_bundle(tmp_path)
    flip_last_byte(folder / "own.npy")
    predictor = Predictor(folder)
    for thread in threading.enumerate():
        if thread.name == "onehop-verify":
            thread.join()
    with pytest.raises(UnavailableError, match=r"own\.npy"):
        predictor.predict({"id": "a"})


def test_a_model_folder_opens_its_newest_version(tmp_path):
    for _ in range(10):
        make_bundle(tmp_path)
    assert Predictor(tmp_path / "tiny").version == 10
    with pytest.raises(NotFoundError, match="holds no model"):
        Predictor(tmp_path / "other")


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        with staging(tmp_path, "tiny") as folder:
            (folder / "student.onnx").write_bytes(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == []


def test_what_a_killed_run_left_is_cleared_by_the_next(tmp_path):
    (tmp_path / "tiny/.staging-old").mkdir(parents=True)
    (tmp_path / "tiny/.staging-old/student.onnx").touch()
    make_bundle(tmp_path)
    assert [path.name for path in (tmp_path / "tiny").iterdir()] == ["1"]


def test_a_name_cannot_leave_the_repository(tmp_path):
    with pytest.raises(InputError, match="name"):
        make_bundle(tmp_path, "../up")


def test_the_example_gives_way_to_any_other_model(tmp_path):
    make_bundle(tmp_path, "example")
    assert list(find_models(tmp_path)) == ["example"]
    make_bundle(tmp_path, "shop")
    assert list(find_models(tmp_path)) == ["shop"]
