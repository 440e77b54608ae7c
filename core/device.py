"""Which device serves, and why."""

import contextlib
import ctypes
import io
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import DeviceError, InputError, brief
from .runtime import CUDA, onnxruntime, open_session

_GPU_REMEDY = 'run: pip uninstall -y onnxruntime onnxruntime-gpu && pip install ".[gpu]"'


class Device(NamedTuple):
    name: str
    reason: str
    always_gpu: bool = False
    """CUDA was asked for. Otherwise each batch goes to the device that is faster for its size."""


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def wheel_conflict() -> str | None:
    """The two wheels write to one folder, so whichever came last wins."""
    if installed_version("onnxruntime") and installed_version("onnxruntime-gpu"):
        return f"both onnxruntime and onnxruntime-gpu are installed and overwrite each other; {_GPU_REMEDY}"
    return None


@cache
def choose_device(requested: str) -> Device:
    if requested not in ("auto", "cpu", "cuda"):
        raise InputError(f"device: found {brief(requested)}, expected auto, cpu or cuda")
    if requested == "cpu":
        return Device("cpu", "it was asked for")
    fault = _cuda_fault()
    if fault is None:
        return Device("cuda", "a test model ran on the GPU", requested == "cuda")
    if requested == "cuda":
        raise DeviceError(f"CUDA does not work: {fault}. Or use --device cpu.")
    return Device("cpu", fault)


def _cuda_fault() -> str | None:
    """Run a model on the GPU: the list of available providers only describes the build."""
    ort = onnxruntime()
    if conflict := wheel_conflict():
        return conflict
    if CUDA not in ort.get_available_providers():
        return f"this is ONNX Runtime's CPU build; for a GPU, {_GPU_REMEDY}"
    try:  # ONNX Runtime only prints this cause, and raises an unrelated one.
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "there is no NVIDIA driver (libcuda.so.1); install one, or give the container the GPU"
    if status:
        return f"the NVIDIA driver has no usable GPU (CUDA error {status}); check that nvidia-smi lists one"
    from onnxruntime.datasets import get_example

    with contextlib.redirect_stdout(io.StringIO()) as missing_libraries:
        ort.preload_dlls()
    try:
        session = open_session(Path(get_example("sigmoid.onnx")), "cuda", 1)
        port = session.get_inputs()[0]
        session.run(None, {port.name: np.zeros(port.shape, np.float32)})
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = " ".join(f"{missing_libraries.getvalue()} {error}".split())
        return f"a test model failed on the GPU; check that the driver supports CUDA 13 ({cause})"
    return None
