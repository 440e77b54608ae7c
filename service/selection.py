"""Which version of a model serves. The choice is stored with the log, and every worker follows it."""

from typing import Self

from pydantic import BaseModel, ValidationError

from ..core.errors import OneHopError
from ..core.manifest import Manifest
from .store import Store

CLEAR_FALL = 0.05
"""A validation score this far below the serving version's is more than noise."""


class Selection(BaseModel, frozen=True):
    version: int | None = None
    pinned: bool = False
    earlier: list[int] = []
    """The versions that served before, oldest first."""
    passed_over: dict[int, str] = {}
    """Newer versions that the operator chose against, with their identities. They serve only if promoted."""

    @classmethod
    def read(cls, store: Store) -> Self:
        return cls._parse(store.read_choice(), store)

    def replace_with(self, new: "Selection", store: Store) -> bool:
        """Store `new`, unless someone else has stored a choice since this one was read."""
        stored = store.read_choice()
        return self._parse(stored, store) == self and store.swap_choice(
            stored, new.model_dump_json().encode()
        )

    @classmethod
    def _parse(cls, stored: bytes | None, store: Store) -> Self:
        try:
            return cls() if stored is None else cls.model_validate_json(stored)
        except ValidationError as error:
            raise OneHopError(
                f"{store.choice_name} is damaged. Delete it to serve the newest version."
            ) from error

    def followed_by(self, version: int, passed_over: dict[int, str], pinned: bool = False) -> "Selection":
        earlier = [other for other in (*self.earlier, self.version) if other and other != version]
        return Selection(version=version, pinned=pinned, earlier=earlier[-20:], passed_over=passed_over)


def reason_to_wait(serving: Manifest, new: Manifest) -> str | None:
    """Why `new` needs an operator's word before it replaces `serving`."""
    if new.task != serving.task:
        return f"its task is {new.task}, and the serving version's is {serving.task}"
    if serving.graphs and new.graphs and serving.graphs.smiles and not new.graphs.smiles:
        return "it takes no SMILES, and the serving version does"
    if new.features.signature() != serving.features.signature():
        return "its features differ from the serving version's"
    if set(new.classes) != set(serving.classes):
        return "its classes differ from the serving version's"
    if new.directed != serving.directed:
        return "its edges' direction differs from the serving version's"
    before, after = serving.validation_score, new.validation_score
    if before is not None and after is not None and after < before - CLEAR_FALL:
        return f"its validation score fell from {before:.3f} to {after:.3f}"
    return None
