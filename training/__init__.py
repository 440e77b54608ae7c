"""Offline work: reading data, distilling, exporting and reporting."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..core.extras import require

if TYPE_CHECKING:
    from .api import train
    from .pipeline import Trained
    from .split import Split

__all__ = ["Split", "Trained", "train"]
_MODULE_OF = {"Split": ".split", "Trained": ".pipeline", "train": ".api"}


def __getattr__(name: str) -> Any:
    """Importing on first use keeps torch out of programs that only read tables."""
    if name in _MODULE_OF:
        require("train")
        return getattr(import_module(_MODULE_OF[name], __name__), name)
    raise AttributeError(f"{__name__} has no {name}")
