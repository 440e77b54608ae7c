"""Writing a bundle's graph, cache and manifest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from .bundle import MANIFEST, MANIFEST_SUM, SAMPLES, STUDENT, sha256
from .cpus import usable_cpus
from .errors import BundleError
from .ids import IdIndex
from .manifest import FileRecord, Manifest
from .propagation import with_labels
from .runtime import Network
from .strings import Strings

_CHUNK_VALUES = 1 << 22
_HIDDEN_WIDTH = 256
"""With few features, it is the hidden layers that take the memory."""


@dataclass(frozen=True)
class Contents:
    ids: Strings
    x: Any
    """float32 [nodes, schema width], a NumPy array or a SciPy CSR array."""
    adjacency: Any
    """SciPy CSR without loops or repeats: row v holds the weights of the nodes whose messages reach v."""
    labels: np.ndarray
    """[nodes], -1 where the cache must not know the label."""
    frozen: np.ndarray | None = None
    """[nodes, F]: inputs fixed at training, which follow `x` in the student's input."""
    rows: Strings | None = None
    """Raw columns as JSON objects. They are stored in place of `x`."""
    states: tuple[np.ndarray, np.ndarray] | None = None
    """What `run_student` gives for every node, if that is already known."""


def write_bundle(folder: Path, manifest: Manifest, contents: Contents) -> None:
    """Complete `folder`, which holds the ONNX files and any report: every file in it is checksummed.

    The cache comes from the ONNX file itself, so it holds what a server would compute.
    """
    for name, array in _arrays(folder, manifest, contents):
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)
    _seal(folder, manifest)


def write_graph_bundle(folder: Path, manifest: Manifest, samples: Sequence[Mapping[str, Any]]) -> None:
    """Complete the `folder` of a whole-graph model. `samples` are requests, for /docs and load tests."""
    (folder / SAMPLES).write_bytes(orjson.dumps(samples, option=orjson.OPT_SERIALIZE_NUMPY))
    _seal(folder, manifest)


def _seal(folder: Path, manifest: Manifest) -> None:
    files = {
        path.name: FileRecord(size=path.stat().st_size, sha256=sha256(path))
        for path in sorted(folder.iterdir())
        if path.name not in (MANIFEST, MANIFEST_SUM)
    }
    (folder / MANIFEST).write_bytes(
        manifest.model_copy(update={"files": files}).model_dump_json(indent=1).encode()
    )
    (folder / MANIFEST_SUM).write_text(sha256(folder / MANIFEST) + "\n")


def _arrays(folder: Path, manifest: Manifest, contents: Contents) -> Iterator[tuple[str, np.ndarray]]:
    yield from _strings("ids", contents.ids)
    yield from zip(("index.starts", "index.rows"), IdIndex.build(contents.ids), strict=True)
    yield "labels", contents.labels.astype(np.int32)

    weighted = bool((contents.adjacency.data != 1).any())
    yield from _csr("incoming", contents.adjacency, weighted)
    if manifest.directed:
        yield from _csr("outgoing", contents.adjacency.T.tocsr(), weighted)

    if contents.rows is not None and manifest.features.columns is not None:
        yield from _strings("rows", contents.rows)
    elif isinstance(contents.x, np.ndarray):
        yield "features", contents.x.astype(np.float32, copy=False)
    else:
        yield from _csr("features", contents.x, True)
    if contents.frozen is not None:
        yield "frozen", contents.frozen.astype(np.float32, copy=False)

    own, messages = contents.states or run_student(folder / STUDENT, contents)
    yield "own", own
    yield (
        "messages",
        with_labels(messages, contents.labels, len(manifest.classes), manifest.propagation.labels),
    )


def _strings(name: str, strings: Strings) -> Iterator[tuple[str, np.ndarray]]:
    yield f"{name}.data", strings.data
    yield f"{name}.offsets", strings.offsets.astype(np.int64, copy=False)


def _csr(name: str, matrix: Any, values: bool) -> Iterator[tuple[str, np.ndarray]]:
    if not matrix.has_sorted_indices:
        matrix = matrix.sorted_indices()
    yield f"{name}.indptr", matrix.indptr.astype(np.int64, copy=False)
    yield f"{name}.indices", matrix.indices.astype(np.int32, copy=False)
    if values:
        yield f"{name}.values", matrix.data.astype(np.float32, copy=False)


def run_student(
    path: Path, contents: Contents, rows: slice = slice(None), threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The own states and messages of a stretch of the nodes."""
    student = Network(path, threads=threads or usable_cpus())
    first, stop, _ = rows.indices(len(contents.ids))
    step = max(1, _CHUNK_VALUES // max(student.inputs["features"], _HIDDEN_WIDTH))
    cache = {name: np.empty((stop - first, width), np.float32) for name, width in student.outputs.items()}
    for start in range(first, stop, step):
        chunk = slice(start, min(start + step, stop))
        x = contents.x[chunk] if isinstance(contents.x, np.ndarray) else contents.x[chunk].toarray()
        if contents.frozen is not None:
            x = np.hstack([x, contents.frozen[chunk]])
        for name, values in student(features=np.ascontiguousarray(x, np.float32)).items():
            finite = np.isfinite(values).all(axis=1)
            if not finite.all():
                node = contents.ids[start + int(finite.argmin())]
                raise BundleError(f"the student's output for node {node!r} is not finite; check its features")
            cache[name][start - first : chunk.stop - first] = values
    return cache["own"], cache["message"]
