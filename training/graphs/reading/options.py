"""What a user can say about their graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ....core.errors import InputError, brief


@dataclass(frozen=True)
class GraphOptions:
    """Whatever is left as None is found from the data."""

    label: str | None = None
    """A table's column, a key in JSON Lines, or the position among several of TU's or OGB's labels."""
    task: Literal["classification", "regression"] | None = None
    smiles: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    """Columns, or keys of JSON Lines, to leave out."""
    split_column: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.task not in (None, "classification", "regression"):
            raise InputError(f"task: found {brief(self.task)}, expected classification or regression")
        if isinstance(self.label, int):
            object.__setattr__(self, "label", str(self.label))
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", [self.ignore])
