import numpy as np
import polars as pl
import pytest
from tiny import make_bundle

from onehop.core import Predictor
from onehop.core.encoding import FeatureSchema
from onehop.core.errors import InputError
from onehop.training.tables.export import export_tables


def read_back(read, predictor, folder):
    options = export_tables(predictor, folder)
    return read(folder / "nodes.parquet", folder / "edges.parquet", directed="--directed" in options)


@pytest.mark.parametrize("directed", [False, True])
def test_a_vector_model_comes_back_as_it_was(read, tmp_path, directed):
    nodes = {"007": [0.1, 2], "7": [0, 0], "=x": [-3, 1e-20], " NA": [1, 1]}
    labels, edges = {"007": "red", "7": "blue"}, [("007", "7", 0.1), ("=x", "7", 2)]
    predictor = Predictor(make_bundle(tmp_path, nodes=nodes, edges=edges, labels=labels, directed=directed))
    graph = read_back(read, predictor, tmp_path / "out")
    assert (graph.schema, graph.classes) == (predictor.manifest.features, ["red", "blue"])
    assert (list(graph.ids), graph.labels.tolist()) == (list(nodes), [0, 1, -1, -1])
    assert np.array_equal(graph.x, np.float32(list(nodes.values())))
    expected = np.zeros((4, 4), np.float32)
    expected[1, [0, 2]] = 0.1, 2
    assert np.array_equal(graph.adjacency.toarray(), expected if directed else expected + expected.T)


def test_sparse_vectors_stay_sparse(read, tmp_path):
    x = np.zeros((3, 20_000), np.float32)
    x[[0, 0, 2], [5, 19_999, 7]] = 1, 2, 3
    bundle = make_bundle(
        tmp_path, nodes=dict(zip("abc", x, strict=True)), edges=[], labels={"a": "red", "b": "blue"}
    )
    graph = read_back(read, Predictor(bundle), tmp_path / "out")
    assert (graph.x.nnz, graph.weighted, graph.adjacency.nnz) == (3, False, 0)
    assert np.array_equal(graph.x.toarray(), x)


def test_a_graph_with_no_features_comes_back(read, tmp_path):
    nodes, labels = {"a": [], "b": []}, {"a": "red", "b": "blue"}
    bundle = make_bundle(
        tmp_path,
        nodes=nodes,
        edges=[("a", "b")],
        labels=labels,
        weight=np.eye(2),
        frozen=np.eye(2, dtype="f"),
    )
    assert read_back(read, Predictor(bundle), tmp_path / "out").schema == FeatureSchema(width=0)


def test_a_folder_in_use_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="new or empty folder"):
        export_tables(Predictor(make_bundle(tmp_path)), tmp_path)


def test_edited_tables_keep_ignored_columns_out_and_categories_as_categories(read, tmp_path):
    size = {"name": "size", "kind": "category", "categories": ["1", "2"]}
    schema = FeatureSchema(width=2, columns=[size], ignored=["id", "label", "refunded"])
    predictor = Predictor(make_bundle(tmp_path, features=schema, labels={"a": "red", "b": "blue"}))
    nodes = [
        {"id": name, "features": {"size": size, "refunded": size}} for name, size in (("a", 1), ("b", 2))
    ]
    predictor.updater.apply(
        [predictor.updater.prepare({"nodes": nodes, "remove_nodes": ["c", "7", "alone"]})]
    )
    assert export_tables(predictor, tmp_path / "out")[-2:] == ["--ignore", "refunded"]
    edited = pl.read_parquet(tmp_path / "out/nodes.parquet")
    assert read(edited, "a,b\n", ignore="refunded").schema == schema
