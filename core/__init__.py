"""Bundles and prediction, with no torch and no HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .contract import Limits, Node
    from .errors import OneHopError
    from .predictor import Predictor

__all__ = ["Limits", "Node", "OneHopError", "Predictor"]
_HOMES = {"Limits": "contract", "Node": "contract", "OneHopError": "errors", "Predictor": "predictor"}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `onehop --help` need not import NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
