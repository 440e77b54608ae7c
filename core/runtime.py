"""ONNX Runtime: the one place that imports it, and sessions that never change device on their own."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .errors import DeviceError

CUDA = "CUDAExecutionProvider"
_SMALL = 64
"""Batches up to this size keep their bound buffers, and run on one thread: waking more costs too much."""


@cache
def onnxruntime() -> Any:
    if find_spec("onnxruntime") is None:
        raise DeviceError(
            'ONNX Runtime is not installed. In a checkout of OneHop, run: pip install ".[cpu]" (or ".[gpu]")'
        )
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_session(path: Path, device: str, threads: int, shapes_on_cpu: bool = False) -> Any:
    """`shapes_on_cpu` is for a model that computes with its inputs' shapes, which CUDA leaves to the CPU."""
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers: list[Any] = ["CPUExecutionProvider"]
    if device == "cuda":
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if shapes_on_cpu else "1")
        providers = [(CUDA, {"use_tf32": "0"})]
    try:
        session = ort.InferenceSession(path, options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DeviceError(f"ONNX Runtime could not load {path.name} on {device}: {error}") from error
    if device == "cuda" and CUDA not in session.get_providers():
        raise DeviceError(f"ONNX Runtime put {path.name} on the CPU, though CUDA was asked for")
    return session


class Network:
    """An ONNX file whose inputs and outputs are all float32 [batch, width]. Safe to call from any thread."""

    def __init__(self, path: Path, device: str = "cpu", threads: int = 1) -> None:
        self._small = open_session(path, device, 1)
        self._large = open_session(path, device, threads) if threads > 1 and device == "cpu" else self._small
        self.inputs: dict[str, int] = {port.name: port.shape[1] for port in self._small.get_inputs()}
        self.outputs: dict[str, int] = {port.name: port.shape[1] for port in self._small.get_outputs()}
        self._bindings: dict[tuple[int, int], tuple[Any, dict[str, np.ndarray]]] = {}

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        rows = len(next(iter(inputs.values())))
        if rows > _SMALL:
            session, (binding, buffers) = self._large, self._bind(self._large, rows)
        else:
            session, key = self._small, (threading.get_ident(), rows)
            if key not in self._bindings:
                self._bindings[key] = self._bind(session, rows)
            binding, buffers = self._bindings[key]
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        return {name: buffer.copy() for name, buffer in buffers.items()}

    def _bind(self, session: Any, rows: int) -> tuple[Any, dict[str, np.ndarray]]:
        binding = session.io_binding()
        buffers = {name: np.empty((rows, width), np.float32) for name, width in self.outputs.items()}
        for name, buffer in buffers.items():
            binding.bind_output(name, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
        return binding, buffers

    def warm_up(self) -> None:
        for rows in (_SMALL + 1, 1):
            self(**{name: np.zeros((rows, width), np.float32) for name, width in self.inputs.items()})
