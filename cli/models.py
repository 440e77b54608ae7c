"""`onehop models`, and the commands that choose which version serves."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import MODELS, STATE, Models, State

if TYPE_CHECKING:
    from ..service.selection import Action

Name = Annotated[str, typer.Argument(help="The model's name.")]


def models(models: Models = MODELS, state: State = STATE) -> None:
    """List the models, the version of each that serves, and why newer ones do not."""
    from ..core.repository import find_models, versions
    from ..service.events import logger
    from ..service.settings import Settings
    from ..service.slot import Slot

    logger.disabled = True
    for name, model in find_models(models).items():
        slot = Slot(model, Settings(models, state, device="cpu"), None)
        slot.refresh(record=False)
        for version in versions(model):
            status = slot.held.get(version, "not in use")
            if slot.active and slot.active.predictor.version == version:
                status = "serves (pinned)" if slot.selection.pinned else "serves"
            typer.echo(f"{name} {version}: {status}")


def promote(
    name: Name,
    version: Annotated[int | None, typer.Argument(help="The newest by default.")] = None,
    models: Models = MODELS,
    state: State = STATE,
) -> None:
    """Serve a version that is waiting."""
    _select(models, state, name, "promote", version)


def rollback(name: Name, models: Models = MODELS, state: State = STATE) -> None:
    """Go back to the version that served before."""
    _select(models, state, name, "rollback")


def pin(
    name: Name,
    version: Annotated[int | None, typer.Argument(help="The serving one by default.")] = None,
    models: Models = MODELS,
    state: State = STATE,
) -> None:
    """Serve one version, whatever is trained after it."""
    _select(models, state, name, "pin", version)


def unpin(name: Name, models: Models = MODELS, state: State = STATE) -> None:
    """Let newer versions take over again."""
    _select(models, state, name, "unpin")


def _select(models: Path, state: str, name: str, action: "Action", version: int | None = None) -> None:
    from ..core.repository import find_model
    from ..service.address import locate
    from ..service.selection import select
    from ..service.store import open_store

    model, store = find_model(models, name), open_store(state, name)
    selection = select(model, store, action, version)
    outcome = "is not pinned" if action == "unpin" else f"serves version {selection.version}"
    followers = f"Servers that use {locate(state)} follow within seconds."
    if log := store.find_log():
        log.close()
    else:
        followers = f"No server has used {locate(state)} for it yet. If one is running, give its --state."
    typer.echo(f"{name} {outcome}{', pinned' * selection.pinned}. {followers}")
