"""Which version of a model serves. The choice is stored with the log, and every worker follows it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from ..core.bundle import Bundle, identity
from ..core.errors import InputError, NotFoundError, OneHopError, UnavailableError, brief
from ..core.manifest import Manifest
from ..core.repository import versions
from .store import Store

Action = Literal["promote", "rollback", "pin", "unpin"]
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


def select(model: Path, store: Store, action: Action, version: int | None = None) -> Selection:
    """Record an operator's choice. Running servers follow it within a second or so."""
    current, available = Selection.read(store), versions(model)
    serving = current.version if current.version in available else available[-1]
    if action == "unpin":
        new = current.model_copy(update={"pinned": False})
    else:
        earlier = [other for other in current.earlier if other in available]
        if version is None and action == "rollback":
            candidates = [other for other in earlier if other < serving] or available[
                : available.index(serving)
            ]
            if not candidates:
                raise InputError(f"version: found none of {model.name} before {serving} to roll back to")
            version = candidates[-1]
        elif version is None:
            version = available[-1] if action == "promote" else serving
        if version not in available:
            raise NotFoundError(f"version: found {brief(version)}, expected one of {available}")
        Bundle(model / str(version)).verify_large()
        newer = [other for other in available if other > version]
        passed_over = {other: identity(model / str(other)) for other in newer}
        if action == "pin":  # Lifting a pin lets newer versions take over, unless they were rolled back.
            passed_over = current.passed_over
        new = current.followed_by(version, passed_over, action == "pin")
    try:
        recorded = current.replace_with(new, store)
    except OSError as error:
        raise UnavailableError(f"the choice could not be recorded: {error}") from error
    if not recorded:
        raise UnavailableError("the serving version changed meanwhile; try again")
    return new
