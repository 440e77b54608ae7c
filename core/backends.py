"""One ONNX file behind whichever back end is fastest for the batch at hand."""

import math
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np

from .compiled.program import Program
from .device import Device
from .runtime import Network

Backend = Callable[..., dict[str, np.ndarray]]
BATCHES = (1, 4, 16, 64, 256, 1024)
_FEW_ROWS, _SAMPLED_ROWS = 64, 4
_SPARSE = 0.05


class Model:
    """Inputs and outputs are float32 [batch, width]. Safe to call from any thread."""

    def __init__(self, path: Path, ports: tuple[str, ...], device: Device, threads: int = 1) -> None:
        """`ports` orders the inputs and outputs for the compiled kernels."""
        self._cpu = None if device.always_gpu else Network(path, "cpu", threads)
        self._gpu = Network(path, "cuda") if device.name == "cuda" else None
        for network in filter(None, (self._cpu, self._gpu)):
            network.warm_up()
            self.inputs, self.outputs = (
                {name: widths[name] for name in ports if name in widths}
                for widths in (network.inputs, network.outputs)
            )
        self.program = Program.read(path, self.inputs, self.outputs) if self._cpu else None
        self.crossover = 0 if self._gpu else math.inf
        """Batches of this many rows or more go to the GPU."""
        if self._cpu and self._gpu:
            self.crossover = crossover(timings(self.on_cpu, self.inputs), timings(self._gpu, self.inputs))

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if self._gpu and len(next(iter(inputs.values()))) >= self.crossover:
            return self._gpu(**inputs)
        return self.on_cpu(**inputs)

    def on_cpu(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        assert self._cpu is not None
        x = next(iter(inputs.values()))
        if self.program and (len(x) <= _FEW_ROWS or _density(x[:: len(x) // _SAMPLED_ROWS]) < _SPARSE):
            return self.program(**inputs)
        return self._cpu(**inputs)


def timings(backend: Backend, inputs: dict[str, int], repeats: int = 5) -> list[float]:
    """The least seconds that a dense batch of each of `BATCHES` rows took, copies included."""
    seconds = []
    for rows in BATCHES:
        batch = {name: np.ones((rows, width), np.float32) for name, width in inputs.items()}
        times = []
        for _ in range(repeats):
            began = perf_counter()
            backend(**batch)
            times.append(perf_counter() - began)
        seconds.append(min(times))
    return seconds


def crossover(cpu: list[float], gpu: list[float]) -> float:
    """The least of `BATCHES` from which on the GPU was always the faster, or infinity."""
    rows = math.inf
    for size, on_cpu, on_gpu in reversed(list(zip(BATCHES, cpu, gpu, strict=True))):
        if on_gpu >= on_cpu:
            break
        rows = size
    return rows


def _density(x: np.ndarray) -> float:
    return np.count_nonzero(x != 0) / max(x.size, 1)
