"""The current graph, from outside a server."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from ..core.errors import InputError
from ..core.predictor import Predictor
from ..core.repository import find_model
from .address import locate
from .settings import Settings
from .slot import Slot
from .store import open_store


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
        if exporting and slot.store.shared and not slot.log:
            raise InputError(
                f"--state: found no log of {slot.name} at {locate(state)}, so an export would hold no live "
                "write. Give the database and prefix that its replicas use."
            )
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
