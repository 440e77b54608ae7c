"""What a model's features are, as stored in its manifest."""

from typing import Any

from pydantic import BaseModel


class FeatureSchema(BaseModel, frozen=True):
    """`width` numbers for each node. `columns` is None for a model that was trained on plain vectors."""

    width: int
    columns: list[Any] | None = None
    ignored: list[str] = []

    def signature(self) -> object:
        """Equal for two schemas exactly when requests written for one suit the other."""
        return self.width
