"""Graphs that are already arrays: npz files, the public benchmarks by name, and PyG `Data`."""

import os
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..core.encoding import FeatureSchema
from ..core.errors import InputError, OneHopError, brief
from ..core.strings import Strings
from .graph import Graph, Role, adjacency_of

BENCHMARKS = {
    "cora": "cora.npz",
    "citeseer": "citeseer.npz",
    "pubmed": "pubmed.npz",
    "amazon-computers": "amazon_electronics_computers.npz",
    "amazon-photo": "amazon_electronics_photo.npz",
}
SOURCE = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
_LAYOUTS = "adj_*, attr_* and labels, or node_features, node_labels and edges"


def load_dataset(name: str | Path, directed: bool = False) -> Graph:
    """A benchmark by name, or an npz file. Its splits, if it has any, are not read."""
    path = dataset_path(name)
    try:
        arrays = _read(path)
        if "edges" in arrays:
            x, labels, edges = arrays["node_features"], arrays["node_labels"], arrays["edges"]
        else:
            x = arrays["attr_matrix"] if "attr_matrix" in arrays else _matrix(arrays, "attr")
            labels, edges = arrays["labels"], np.stack(_matrix(arrays, "adj").nonzero(), axis=1)
        return _graph(x, labels, edges, None, directed, arrays.get("node_names"), arrays.get("class_names"))
    except KeyError as error:
        raise InputError(f"{path}: found no array {error}, expected {_LAYOUTS}") from None
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def dataset_path(name: str | Path, source: str = SOURCE) -> Path:
    """Where a dataset is: as given, under $ONEHOP_DATA, or in the cache, after downloading it if need be."""
    if Path(name).is_file():
        return Path(name)
    file = BENCHMARKS.get(str(name).lower().replace("_", "-"))
    if data := os.environ.get("ONEHOP_DATA"):
        for folder in ("npz", "heterophilous"):
            if (path := Path(data, folder, file or f"{name}.npz")).is_file():
                return path
    if file is None:
        raise InputError(
            f"dataset: found {brief(str(name), 200)}, expected an existing .npz file or one of "
            + ", ".join(BENCHMARKS)
        )
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onehop", file)
    if not path.is_file():
        _download(f"{source}/{file}", path)
    return path


def from_pyg(data: Any, directed: bool = False) -> Graph:
    """Reads `x`, `y`, `edge_index`, `edge_weight` and, as the user's split, `train_mask` and its kin."""

    def array(key: str) -> np.ndarray | None:
        value = getattr(data, key, None)
        return None if value is None else value.detach().cpu().to_dense().numpy()

    x, labels, edges = array("x"), array("y"), array("edge_index")
    if labels is None or edges is None:
        raise InputError(f"graph: found {brief(data)}, expected a PyG Data with y and edge_index")
    if x is None:
        x = np.zeros((len(labels), 0), np.float32)
    graph = _graph(x, labels, edges.T, array("edge_weight"), directed)
    if array("train_mask") is None:
        return graph
    roles = np.full(len(labels), Role.NONE, np.int8)
    for key, role in (("train_mask", Role.TRAIN), ("val_mask", Role.VALIDATION), ("test_mask", Role.TEST)):
        if (mask := array(key)) is not None:
            mask = (mask[:, 0] if mask.ndim == 2 else mask).astype(bool)
            if mask.shape != roles.shape or (roles[mask] != Role.NONE).any():
                raise InputError(f"{key}: expected one flag for each node, and no node in two masks")
            roles[mask] = role
    note = "The split is that of the masks (the first, where they hold several)."
    return replace(graph, roles=roles, notes=[*graph.notes, note])


def _download(url: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        try:
            with urllib.request.urlopen(url, timeout=30) as reply, partial.open("wb") as file:
                shutil.copyfileobj(reply, file)
            zipfile.ZipFile(partial).close()
        except (OSError, zipfile.BadZipFile) as error:
            raise OneHopError(f"could not download {url}: {error}. Save that file as {path}") from None
        partial.replace(path)


def _read(path: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"found something other than an npz file, expected one with {_LAYOUTS}")
    arrays = {}
    with np.load(path) as file:
        for key in file:
            with suppress(ValueError):  # A pickled array could run code, so it is skipped.
                arrays[key] = file[key]
    return arrays


def _matrix(arrays: Mapping[str, np.ndarray], prefix: str) -> csr_array:
    parts = tuple(arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
    matrix = csr_array(parts, shape=tuple(arrays[f"{prefix}_shape"]))
    matrix.check_format()
    return matrix


def _graph(
    x: np.ndarray | csr_array,
    labels: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray | None,
    directed: bool,
    node_names: np.ndarray | None = None,
    class_names: np.ndarray | None = None,
) -> Graph:
    labels, classes = _classes(labels, class_names)
    nodes, x = len(labels), _features(x, len(labels))
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise InputError(f"edges: found {edges.dtype} {edges.shape}, expected pairs of row numbers")
    if len(outside := edges[(edges < 0) | (edges >= nodes)]):
        raise InputError(f"edges: found node {outside[0]}, expected row numbers from 0 to {nodes - 1}")
    if weights is not None and not (
        weights.shape == (len(edges),) and (np.isfinite(weights) & (weights > 0)).all()
    ):
        raise InputError("edge_weight: expected one positive, finite number for each edge")
    ids = [str(row) for row in range(nodes)] if node_names is None else _names(node_names, "node_names")
    if len(ids) != nodes:
        raise InputError(f"node_names: found {len(ids)}, expected one for each of {nodes} nodes")
    loops = int((edges[:, 0] == edges[:, 1]).sum())
    return Graph(
        ids=Strings.of(ids),
        x=x,
        adjacency=adjacency_of(edges[:, 0], edges[:, 1], weights, nodes, directed),
        labels=labels,
        classes=classes,
        schema=FeatureSchema(width=x.shape[1]),  # pyright: ignore[reportOptionalSubscript]
        directed=directed,
        weighted=weights is not None,
        notes=[f"Dropped {loops:,} edges from a node to itself."] if loops else [],
    )


def _features(x: np.ndarray | csr_array, nodes: int) -> np.ndarray | csr_array:
    if x.ndim != 2 or x.shape[0] != nodes:  # pyright: ignore[reportOptionalSubscript]
        raise InputError(f"features: found shape {x.shape}, expected a row for each of {nodes} labels")
    with np.errstate(over="ignore"):
        x = np.asarray(x, np.float32) if isinstance(x, np.ndarray) else csr_array(x, dtype=np.float32)
    if isinstance(x, csr_array):
        x.sum_duplicates()
        x.eliminate_zeros()
    values = x.data if isinstance(x, csr_array) else x
    if len(bad := values[~np.isfinite(values)]):
        raise InputError(f"features: found {bad[0]}, expected finite numbers that fit float32")
    if isinstance(x, np.ndarray) and np.count_nonzero(x) < x.size / 10:
        return csr_array(x)
    return x


def _classes(labels: np.ndarray, names: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    """Labels renumbered over the classes that occur. A negative or NaN label means unlabelled."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or labels.dtype.kind not in "biuf" or (labels[labels >= 0] % 1 != 0).any():
        raise InputError(f"labels: found {labels.dtype} {labels.shape}, expected one whole number a node")
    known = labels >= 0
    found, index = np.unique(labels[known].astype(np.int64), return_inverse=True)
    renumbered = np.full(len(labels), -1, np.int32)
    renumbered[known] = index
    if names is None:
        return renumbered, [str(label) for label in found]
    if found.max(initial=-1) >= len(names):
        raise InputError(f"labels: found {found.max()}, but class_names has only {len(names)} entries")
    return renumbered, _names(names[found], "class_names")


def _names(array: np.ndarray, key: str) -> list[str]:
    names = array.ravel().astype(str).tolist()
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{key}: found {brief(name)} {count} times, expected each name once")
    return names
