"""The state from outside a server: the current graph, and the operator's choice of version."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Literal

from ..core.bundle import Bundle, identity
from ..core.errors import InputError, NotFoundError, UnavailableError, brief
from ..core.predictor import Predictor
from ..core.repository import find_models, versions
from .selection import Selection
from .settings import Settings
from .slot import Slot
from .store import Store, open_store

Action = Literal["promote", "rollback", "pin", "unpin"]


def pick_name(names: list[str], name: str | None) -> str:
    if name is None and len(names) == 1:
        return names[0]
    if name is None and names:
        raise InputError(f"model: found nothing, expected one of {brief(names, 200)}")
    if name is None or name not in names:
        raise NotFoundError(f"model: found {brief(name)}, expected one of {brief(names, 200)}")
    return name


def find_model(models: Path, name: str | None) -> Path:
    if name and name == Path(name).name and versions(models / name):
        return models / name
    found = find_models(models)
    return found[pick_name(list(found), name)]


@contextmanager
def open_slot(settings: Settings, name: str | None) -> Iterator[Slot]:
    """A model as a server would see it. Nothing is created in the state."""
    model = find_model(settings.models, name)
    log = open_store(settings.state, model.name).find_log()
    with closing(log) if log else nullcontext():
        yield Slot(model, settings, log)


def open_current(
    models: Path,
    state: Path | str,
    name: str | None = None,
    version: int | None = None,
    device: str = "auto",
    *,
    exporting: bool = False,
) -> Predictor:
    """The version that a server would use, with every live write so far.

    `exporting` tells compaction that a bundle may later be trained from the graph as it now stands.
    """
    with open_slot(Settings(models, state, device=device), name) as slot, ExitStack() as stack:
        if exporting and slot.log:
            stack.enter_context(slot.log.compaction_lock(wait=True))
        if version is None:
            slot.refresh(record=False)
        model = slot.serving() if version is None else slot.load(version)
        model.predictor.bundle.verify_large()
        if exporting and (unfit := len(model.predictor.updater.unfit)):
            raise InputError(
                f"live writes to {unfit:,} nodes do not fit version {model.predictor.version}, and an export "
                "would lose them. Write those nodes again, or export a --version that they fit."
            )
        if exporting and slot.log:
            slot.log.mark_exported(model.graph_version)
        return model.predictor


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
