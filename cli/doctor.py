"""`onehop doctor`."""

import platform

import typer

from ..core.errors import OneHopError
from ..core.extras import require
from ..service.address import RedisAddress, locate
from .options import MODELS, STATE, Device, Models, State

_PACKAGES = (
    "onehop",
    "onnxruntime",
    "onnxruntime-gpu",
    "numpy",
    "fastapi",
    "uvicorn",
    "torch",
    "torch-geometric",
    "polars",
    "matplotlib",
    "numba",
    "rdkit",
    "redis",
)


def doctor(models: Models = MODELS, state: State = STATE, device: Device = "auto") -> None:
    """Say what is installed and which device will be used, and check the bundles and any log server."""
    from ..core.bundle import Bundle
    from ..core.cpus import usable_cpus
    from ..core.device import choose_device, installed_version, wheel_conflict
    from ..core.repository import find_models, versions

    def say(subject: str, finding: object) -> None:
        typer.echo(f"{subject:<17} {finding}")

    say("python", platform.python_version())
    for package in _PACKAGES:
        say(package, installed_version(package) or "not installed")
    say("cores", usable_cpus())
    faults = [conflict] if (conflict := wheel_conflict()) else []
    try:
        say("serving device", "{}: {}".format(*choose_device(device)))
    except OneHopError as error:
        faults.append(str(error))
    if installed_version("torch"):
        import torch

        cause = "torch finds no GPU" if torch.version.cuda else "this is torch's CPU build"
        say(
            "training device",
            f"cuda: {torch.cuda.get_device_name()}" if torch.cuda.is_available() else f"cpu: {cause}",
        )
    for name, model in find_models(models).items():
        for version in versions(model):
            try:
                Bundle(model / str(version)).verify_large()
                say("bundle", f"{name} version {version} is whole")
            except OneHopError as error:
                faults.append(str(error))
    if isinstance(address := locate(state), RedisAddress):
        try:
            say("log server", _examine(address))
        except OneHopError as error:
            faults.append(str(error))
    for fault in faults:
        say("FAULT", fault)
    raise typer.Exit(bool(faults))


def _examine(address: RedisAddress) -> str:
    require("redis")
    from ..service.streams.server import connect

    if weakness := connect(address).weakness():
        raise OneHopError(weakness)
    return f"{address} answers, and its settings {'were not checked' if address.unchecked else 'are durable'}"
