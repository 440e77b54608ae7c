"""A virtual environment for each peer, at the versions in peers/pins/, made once and then reused."""

import subprocess
import sys
from pathlib import Path

PEERS = Path(__file__).parent.parent / "peers"


def python_of(name: str, cache: Path) -> Path:
    return cache / "envs" / name / "bin" / "python"


def pins_of(name: str) -> str:
    return (PEERS / "pins" / f"{name}.txt").read_text()


def install(name: str, cache: Path) -> None:
    folder = cache / "envs" / name
    installed = folder / "pins.txt"
    if installed.exists() and installed.read_text() == pins_of(name):
        return
    print(f"Installing {name} in {folder}", file=sys.stderr)
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
    pins = PEERS / "pins" / f"{name}.txt"
    subprocess.run([*uv, "pip", "sync", "--python", python_of(name, cache), pins], check=True)
    installed.write_text(pins_of(name))
