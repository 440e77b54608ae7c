import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.data import Data

from onehop.core.errors import InputError, OneHopError
from onehop.training.datasets import dataset_path, from_pyg, load_dataset

X = np.array([[1.0, 0], [0, 2], [3, 4]])
EDGES = np.array([[0, 1], [1, 2]])
PLAIN = {"node_features": X, "node_labels": np.array([5, -1, 2]), "edges": EDGES}


def saved(path, **arrays):
    np.savez(path / "graph.npz", **arrays)
    return path / "graph.npz"


def parts(prefix, matrix):
    return {f"{prefix}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


def test_rows_are_the_ids_and_a_negative_label_is_none(tmp_path):
    graph = load_dataset(saved(tmp_path, **PLAIN))
    assert (list(graph.ids), graph.classes, graph.labels.tolist()) == (
        ["0", "1", "2"],
        ["2", "5"],
        [1, -1, 0],
    )
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_the_sparse_layout_keeps_names_and_direction(tmp_path):
    arrays = parts("attr", csr_array(X)) | parts("adj", csr_array(([1, 1], EDGES.T), shape=(3, 3)))
    path = saved(tmp_path, **arrays, labels=[1, 0, 1], node_names=["007", "7", "NA"], class_names=["x", "y"])
    graph = load_dataset(path, directed=True)
    assert (list(graph.ids), graph.classes) == (["007", "7", "NA"], ["x", "y"])
    assert graph.x.toarray().tolist() == X.tolist()
    assert graph.adjacency.toarray().tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


def test_a_pickled_array_is_skipped(tmp_path):
    assert load_dataset(saved(tmp_path, **PLAIN, class_names=np.array([{}] * 6))).classes == ["2", "5"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": EDGES + 1}, "found node 3"),
        ({"node_features": X * np.nan}, "found nan"),
        ({"node_features": X * 1e39}, "found inf"),
        ({"node_features": X[:2]}, "a row for each of 3"),
        ({"node_labels": np.array([0.5, 1, 1])}, "whole number"),
        ({"node_names": ["a", "b", "a"]}, "'a' 2 times"),
    ],
)
def test_bad_arrays_are_named(tmp_path, change, message):
    with pytest.raises(InputError, match=f"graph.npz.*{message}"):
        load_dataset(saved(tmp_path, **PLAIN | change))


def test_other_files_and_names_are_refused(tmp_path):
    with pytest.raises(InputError, match="no array"):
        load_dataset(saved(tmp_path, x=X))
    with pytest.raises(InputError, match="other than an npz"):
        load_dataset(__file__)
    with pytest.raises(InputError, match="one of cora"):
        load_dataset("corra")


def test_pyg_masks_become_the_split():
    masks = dict(zip(("train_mask", "test_mask"), torch.eye(3, dtype=torch.bool), strict=False))
    data = Data(
        edge_index=torch.tensor(EDGES.T),
        y=torch.tensor([0, 1, 1]),
        edge_weight=torch.tensor([2.0, 3]),
        **masks,
    )
    graph = from_pyg(data)
    assert (graph.schema.width, graph.roles.tolist(), graph.adjacency[2, 1]) == (0, [0, 2, -1], 3)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.delenv("ONEHOP_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_benchmark_is_downloaded_once(tmp_path, mirror):
    original = saved(tmp_path, **PLAIN).rename(tmp_path / "cora.npz")
    content = original.read_bytes()
    dataset_path("Cora", mirror)
    original.unlink()
    assert dataset_path("cora", mirror).read_bytes() == content


def test_a_broken_download_is_not_kept(tmp_path, mirror):
    (tmp_path / "cora.npz").write_text("Sign in to use this network")
    with pytest.raises(OneHopError, match="Save that file as"):
        dataset_path("cora", mirror)
    assert not list((tmp_path / "cache/onehop").iterdir())
