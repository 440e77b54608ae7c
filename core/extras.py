"""Optional dependencies: a missing one prints its install command."""

from importlib.util import find_spec

from .errors import OneHopError

_MODULES = {
    "chem": ["rdkit"],
    "plot": ["matplotlib"],
    "redis": ["redis"],
    "tables": ["polars"],
    "train": ["torch", "torch_geometric", "onnxscript", "polars"],
}


def require(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise OneHopError(
                f'{module} is not installed. In a checkout of OneHop, run: pip install ".[{extra}]"'
            )
