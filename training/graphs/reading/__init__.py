"""Every format of graphs, to a `Collection`."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from ....core.errors import InputError
from ...tables.files import open_file
from ..collection import Collection
from .folders import Folder
from .options import GraphOptions
from .records import read_json, read_records
from .smiles import read_smiles

__all__ = ["GraphOptions", "read_graphs"]

_OF_A_SET = re.compile(r"(_a|_graph_indicator|_(graph|node|edge)_(labels|attributes))\.txt$|edge\.csv\.gz$")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{")


def read_graphs(source: Any, options: GraphOptions | None = None, labelled: bool = True) -> Collection:
    """source: a TU or OGB folder or zip, JSON Lines, a table or data frame of SMILES, or an iterable of
    request bodies or PyG `Data`. Without `labelled`, labels are neither needed nor read."""
    options = options or GraphOptions()
    if isinstance(source, Collection):
        return source
    if hasattr(source, "columns"):
        return read_smiles(source, options, labelled)
    if not isinstance(source, str | PathLike):
        if not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
            raise InputError(f"graphs: found a {type(source).__name__}, expected a path or a list of graphs")
        return read_records(source, options, labelled)
    path = Path(source)
    if path.is_dir() or (path.suffix.lower() == ".zip" and path.is_file()):
        folder = Folder(path, options)
        if path.is_dir() or folder.sets:
            return folder.read(labelled)
    if _OF_A_SET.search(path.name.lower()):
        raise InputError(f"{path}: found one file of a set, expected the folder or zip that holds them all")
    with open_file(path, "graphs") as file:
        is_json = file.suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(file.stream.peek(100))
    return (read_json if is_json else read_smiles)(path, options, labelled)
