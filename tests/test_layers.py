"""Imports run one way: cli -> training | service -> core."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TRAINING_LIBRARIES = {"torch", "torch_geometric", "scipy", "polars", "sklearn", "onnxscript"}
HTTP_LIBRARIES = {"fastapi", "starlette", "uvicorn", "uvloop", "httptools"}
FORBIDDEN = {
    "core": {"onehop.cli", "onehop.service", "onehop.training", *TRAINING_LIBRARIES, *HTTP_LIBRARIES},
    "service": {"onehop.cli", "onehop.training", *TRAINING_LIBRARIES},
    "training": {"onehop.cli", "onehop.service"},
}


def imports(source, package):
    """Each library and each OneHop package that the source imports, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {".".join(name.split(".")[: 2 if name.startswith("onehop.") else 1]) for name in names}


def importers(layer, names):
    found = {}
    for path in (ROOT / layer).rglob("*.py"):
        file = path.relative_to(ROOT)
        if hits := names & imports(path.read_bytes(), ".".join(["onehop", *file.parent.parts])):
            found[file.as_posix()] = hits
    return found


def test_the_scan_sees_relative_and_nested_imports():
    source = "import torch.nn\ndef f():\n    from ... import cli\n    from ...training.graph import Graph"
    assert imports(source, "onehop.core.encoding") == {"torch", "onehop.cli", "onehop.training"}


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_imports_run_one_way(layer):
    assert importers(layer, FORBIDDEN[layer]) == {}


def test_onnx_runtime_is_imported_only_where_its_telemetry_is_already_off():
    found = {file for layer in [*FORBIDDEN, "cli"] for file in importers(layer, {"onnxruntime"})}
    assert found <= {"core/runtime.py", "core/device.py"}


def test_the_command_line_starts_without_heavy_libraries():
    code = "import sys, onehop.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"numpy", "onnxruntime", "matplotlib", *TRAINING_LIBRARIES, *HTTP_LIBRARIES} == set()
