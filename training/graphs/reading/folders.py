"""TU's layout (Morris et al. 2020) and OGB's raw one (Hu et al. 2020), in a folder or a zip."""

import zipfile
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from ....core.encoding.values import FLOAT32_MAX
from ....core.errors import InputError
from ....core.graphs.molecules import ATOM_CODES
from ....core.graphs.whole import WholeGraph
from ...graph import Role
from ...tables.files import open_file
from ...tables.loading import load_tables
from ...tables.table import Table, listed
from ..collection import Collection, unlabelled
from .options import GraphOptions
from .targets import with_targets

_TU, _OGB = "_graph_indicator.txt", "num-node-list.csv"
_MOST_FILES = 20_000


class Folder:
    """Files are found in any letter case, compressed or not, however deep they lie."""

    def __init__(self, path: Path, options: GraphOptions) -> None:
        self.path, self.options = path, options
        self.notes: list[str] = []
        """Those of every table that was read."""
        if path.is_dir():
            names = [file.relative_to(path).as_posix() for file in islice(path.rglob("*"), _MOST_FILES)]
        else:
            try:
                with zipfile.ZipFile(path) as archive:
                    names = [PurePosixPath(name).as_posix() for name in archive.namelist()]
            except zipfile.BadZipFile as error:
                raise InputError(f"{path}: cannot be read: {error}") from None
        shown = (name for name in sorted(names) if not PurePosixPath(name).name.startswith("."))
        self.files = {name.lower().removesuffix(".gz"): name for name in shown}
        self.sets = [name for name in self.files if name.endswith((_TU, _OGB))]

    def read(self, labelled: bool) -> Collection:
        if len(self.sets) != 1:
            raise InputError(
                f"{self.path}: found {listed(self.sets or list(self.files)) or 'no files'}, expected one "
                f"set: TU's NAME{_TU} and NAME_A.txt, or OGB's raw/{_OGB}.gz and raw/edge.csv.gz"
            )
        for option in ("smiles", "id", "split_column", "ignore"):
            if getattr(self.options, option):
                flag = option.replace("_", "-")
                raise InputError(f"found --{flag}, which does not apply to a TU or OGB set; leave it out")
        if self.sets[0].endswith(_TU):
            data = self._tu(self.sets[0].removesuffix(_TU), labelled)
        else:
            data = self._ogb(self.sets[0].removesuffix(_OGB), labelled)
        return replace(data, notes=self.notes + data.notes)

    def _tu(self, stem: str, labelled: bool) -> Collection:
        """Nodes count from 1 through the whole set. A node's features are its attributes, then its labels."""
        table = self._table(stem + _TU, 1)
        numbers, owners = np.unique(_numbers(table, (0, 2**31))[:, 0], return_inverse=True)
        if not len(owners):
            raise InputError(f"{table.origin}: found an empty file, expected each node's graph")
        nodes, order = len(owners), np.argsort(owners, kind="stable")
        table = self._table(f"{stem}_a.txt", 2)
        edges = _numbers(table, (1, nodes)) - 1
        if (across := owners[edges[:, 0]] != owners[edges[:, 1]]).any():
            raise table.fault(int(across.argmax()), "2", "a node of the same graph as the edge's first")
        amounts, codes = (
            self._features(f"{stem}_node_{part}.txt", nodes) for part in ("attributes", "labels")
        )
        sizes, places = np.bincount(owners), np.argsort(order)
        edges = edges[np.argsort(owners[edges[:, 0]], kind="stable")]
        local = places[edges] - (np.cumsum(sizes) - sizes)[owners[edges]]
        x, counts = np.hstack([amounts, codes])[order], np.bincount(owners[edges[:, 0]], minlength=len(sizes))
        data = unlabelled(
            self.path.name,
            _cut(x, sizes, local, counts),
            categories=list(range(amounts.shape[1], x.shape[1])),
            ids=list(map(str, numbers)),
            notes=self._unused(f"{stem}_edge_labels.txt", f"{stem}_edge_attributes.txt"),
        )
        classes, values = f"{stem}_graph_labels.txt", f"{stem}_graph_attributes.txt"
        if values in self.files and (classes not in self.files or self.options.task == "regression"):
            return self._labelled(data, values, self.options.task or "regression") if labelled else data
        return self._labelled(data, classes, self.options.task, numbered=True) if labelled else data

    def _ogb(self, raw: str, labelled: bool) -> Collection:
        """Nodes count from 0 in each graph."""
        sizes = _numbers(self._table(raw + _OGB, 1), (1, 10**8))[:, 0]
        if not len(sizes):
            raise InputError(f"{self.path}: found an empty {_OGB}, expected each graph's number of nodes")
        counts = _numbers(self._table(f"{raw}num-edge-list.csv", 1, len(sizes)), (0, 2**31))[:, 0]
        table = self._table(f"{raw}edge.csv", 2, int(counts.sum()))
        edges = _numbers(table, (0, np.repeat(sizes, counts)[:, None] - 1))
        x = self._features(f"{raw}node-feat.csv", int(sizes.sum()))
        atoms = x.shape[1] == len(ATOM_CODES) and bool(((x >= 0) & (x < ATOM_CODES) & (x % 1 == 0)).all())
        data = unlabelled(
            self.path.name,
            _cut(x, sizes, edges, counts),
            categories=list(range(x.shape[1])) if atoms else None,
            atoms=atoms,
            ids=list(map(str, range(len(sizes)))),
            notes=self._unused(f"{raw}edge-feat.csv"),
        )
        if not labelled:
            return data
        data = self._labelled(data, f"{raw}graph-label.csv", self.options.task)
        split = next((name for name in self.files if "split/" in name and name.endswith("/train.csv")), None)
        if split is None:
            return data
        roles = np.full(len(sizes), Role.NONE, np.int8)
        for role, part in ((Role.TRAIN, "train"), (Role.VALIDATION, "valid"), (Role.TEST, "test")):
            table = self._table(split.replace("/train.csv", f"/{part}.csv"), 1)
            rows = _numbers(table, (0, len(sizes) - 1))[:, 0]
            if (again := roles[rows] != Role.NONE).any():
                raise table.fault(int(again.argmax()), "1", "a graph that is in no other part of the split")
            roles[rows] = role
        return replace(data, roles=roles, notes=[*data.notes, f"Split as in {PurePosixPath(split).parent}."])

    def _labelled(self, data: Collection, name: str, task: str | None, numbered: bool = False) -> Collection:
        table, label = self._table(name, None, len(data.graphs), blanks=True), self.options.label
        if table.frame.width > 1 and not label:
            raise InputError(
                f"{table.origin}: found {table.frame.width} labels a graph; choose one, as in --label 1"
            )
        column = table.column(label or "1", "--label")
        return with_targets(data, table, column, replace(self.options, task=task), numbered)

    def _unused(self, *names: str) -> list[str]:
        return [f"No method reads edge features, such as {self.files[n]}." for n in names if n in self.files]

    def _features(self, name: str, nodes: int) -> np.ndarray:
        return (
            _numbers(self._table(name, None, nodes))
            if name in self.files
            else np.zeros((nodes, 0), np.float32)
        )

    def _table(self, name: str, width: int | None, rows: int | None = None, blanks: bool = False) -> Table:
        """With `blanks`, an empty line is a row too, if that gives the file its `rows`."""
        if name not in self.files:
            raise InputError(
                f"{self.path}: found no file {name}, expected it beside {self.files[self.sets[0]]}"
            )
        path = self.path / self.files[name]
        with open_file(path, "graphs") as file:
            empty = Table(pl.DataFrame(schema=["1", "2"][:width]), file.origin)
            filled = len(head := file.stream.read(100)) == 100 or head.strip()
        (table,) = load_tables(path, "graphs", self.options.encoding, lambda _: False) if filled else [empty]
        self.notes += table.notes
        table = replace(table, notes=self.notes)
        if blanks and rows and 0 < len(table) < rows:
            table = _with_blank_rows(table, path, self.options.encoding, rows)
        if len(table) and width not in (None, table.frame.width):
            raise InputError(f"{table.origin}: found {table.frame.width} columns, expected {width}")
        if rows not in (None, len(table)):
            raise InputError(
                f"{table.origin}: found {len(table):,} rows, and the other files call for {rows:,}"
            )
        return table


def _with_blank_rows(table: Table, path: Path, encoding: str, rows: int) -> Table:
    with open_file(path, "graphs") as file:
        lines = file.stream.read().decode(encoding).splitlines()
    filled = [number for number, line in enumerate(lines, 1) if line.strip('\ufeff",; \t')]
    if len(lines) != rows or not np.array_equal(table.lines if table.lines is not None else (), filled):
        return table
    places = pl.repeat(None, rows, dtype=pl.Int64, eager=True).scatter(
        np.array(filled) - 1, range(len(table))
    )
    return replace(table, frame=table.frame.select(pl.all().gather(places)), lines=np.arange(1, rows + 1))


def _numbers(table: Table, whole: tuple[int, int | np.ndarray] | None = None) -> np.ndarray:
    """float32; or int64 within the bounds `whole`."""
    values = table.frame.select(pl.all().cast(pl.Float64, strict=False)).to_numpy()
    good = np.abs(values) <= FLOAT32_MAX
    if whole:
        good &= (values == np.floor(values)) & (values >= whole[0]) & (values <= whole[1])
    if not good.all():
        row, column = np.argwhere(~good)[0].tolist()
        most = whole and np.broadcast_to(whole[1], values.shape)[row, column]
        expected = f"a whole number from {whole[0]} to {most}" if whole else "a finite number"
        raise table.fault(row, table.frame.columns[column], expected)
    return np.ascontiguousarray(values, np.int64 if whole else np.float32)


def _cut(x: np.ndarray, sizes: np.ndarray, edges: np.ndarray, counts: np.ndarray) -> list[WholeGraph]:
    parts = np.split(x, np.cumsum(sizes)[:-1]), np.split(edges, np.cumsum(counts)[:-1])
    return [WholeGraph.of(nodes, pairs) for nodes, pairs in zip(*parts, strict=True)]
