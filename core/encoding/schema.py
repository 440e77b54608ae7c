"""What a model's features are, as stored in its manifest.

This is part of the bundle format. A field's meaning never changes; a new encoding gets a new field or kind.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Kind = Literal["number", "boolean", "category", "date", "text", "vector"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]


class _Column(BaseModel, frozen=True, extra="forbid"):
    name: str
    flags_blanks: bool = False
    """Whether the column's numbers are followed by one more, which is 1 for a blank."""

    @property
    def size(self) -> int:
        """How many numbers a value becomes."""
        return 1

    @property
    def width(self) -> int:
        return self.size + self.flags_blanks


class NumberColumn(_Column, frozen=True):
    """The number itself, or `fill` for a blank. `decimal` and `unit` are for numbers that come as text."""

    kind: Literal["number"] = "number"
    fill: float = 0.0
    decimal: DecimalMark = "point"
    unit: str = ""


class BooleanColumn(_Column, frozen=True):
    """1 or 0, or `fill` for a blank."""

    kind: Literal["boolean"] = "boolean"
    fill: float = 0.0


class CategoryColumn(_Column, frozen=True):
    """1 at the value's place in `categories`. Any other value is all zeros."""

    kind: Literal["category"] = "category"
    categories: list[str]

    @property
    def size(self) -> int:
        return len(self.categories)


class DateColumn(_Column, frozen=True):
    """Days since 1970 in UTC, then sine and cosine of the year, the week and, if `timed`, the day.

    A blank is `fill` days, then zeros.
    """

    kind: Literal["date"] = "date"
    fill: float = 0.0
    timed: bool = False
    order: DateOrder | None = None

    @property
    def size(self) -> int:
        return 7 if self.timed else 5


class TextColumn(_Column, frozen=True):
    """1 at the place of each of `words` that the text holds."""

    kind: Literal["text"] = "text"
    words: list[str]

    @property
    def size(self) -> int:
        return len(self.words)


class VectorColumn(_Column, frozen=True):
    """The numbers themselves, or zeros for a blank."""

    kind: Literal["vector"] = "vector"
    length: int

    @property
    def size(self) -> int:
        return self.length


Column = NumberColumn | BooleanColumn | CategoryColumn | DateColumn | TextColumn | VectorColumn


class FeatureSchema(BaseModel, frozen=True):
    """`width` numbers for each node: those of each column in turn.

    `columns` is None for a model that was trained on plain vectors. Requests may hold the `ignored`
    columns, to no effect.
    """

    width: int
    columns: list[Annotated[Column, Field(discriminator="kind")]] | None = None
    ignored: list[str] = []

    def signature(self) -> object:
        """Equal for two schemas exactly when requests written for one suit the other.

        Fitted categories and words are left out, since callers name such columns rather than encode them.
        """
        if not self.columns:
            return self.width
        if all(column.kind in ("number", "boolean", "vector") for column in self.columns):
            return tuple((column.name, column.kind, column.width) for column in self.columns)
        return frozenset(
            (column.name, column.kind, column.size if column.kind == "vector" else None)
            for column in self.columns
        )
