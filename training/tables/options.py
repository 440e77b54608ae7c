"""What a user can say about their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class TableOptions:
    """Whatever is left as None is found from the tables, or asked for where they are ambiguous.

    The columns of a file without a header are called "1", "2" and so on; "-1" is any table's last column.
    """

    label: str
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    directed: bool = False
    ignore: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Column to number, boolean, category, date, text or vector."""
    split_column: str | None = None
    split_by_time: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        # From Python, a position or a pandas column's name may be an int.
        for option in ("label", "id", "source", "target", "weight", "split_column", "split_by_time"):
            if isinstance(name := getattr(self, option), int):
                object.__setattr__(self, option, str(name))
        ignore = [self.ignore] if isinstance(self.ignore, str | int) else self.ignore
        object.__setattr__(self, "ignore", list(map(str, ignore)))
        object.__setattr__(self, "kinds", {str(name): kind for name, kind in self.kinds.items()})
