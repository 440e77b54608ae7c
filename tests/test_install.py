"""The built wheel works outside the checkout, given only the packages that `onehop[cpu]` declares."""

import os
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from importlib import metadata
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PACKAGES = ["cli", "core", "service", "training"]


def required(distribution, extras, seen):
    """Add to `seen` each (name, extra) that pip would install for this distribution."""
    for requirement in map(Requirement, distribution.requires or []):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": e}) for e in extras):
            continue
        for extra in {"", *requirement.extras}:
            if (requirement.name, extra) not in seen:
                seen.add((requirement.name, extra))
                required(metadata.distribution(requirement.name), [extra], seen)
    return seen


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The unpacked wheel, with links to its dependencies in place of downloads."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for folder in [*PACKAGES, "models/example/1"]:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.glob("*.*"):
        if file.is_file():
            shutil.copy(file, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)

    (onehop,) = metadata.distributions(path=[str(site)])
    runtime = "gpu" if any(metadata.distributions(name="onnxruntime-gpu")) else "cpu"
    for name, _ in required(onehop, [runtime], set()):
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(distribution.locate_file(top))
    return site


@pytest.fixture
def onehop(site, tmp_path):
    """Starts the wheel's command in an empty folder. -S hides every other installed package."""
    (script,) = next(metadata.distributions(name="onehop", path=[str(site)])).entry_points
    code = f"from {script.module} import {script.attr}; {script.attr}()"
    env = {name: value for name, value in os.environ.items() if not name.startswith("ONEHOP_")}
    return lambda *arguments: subprocess.Popen(
        [sys.executable, "-S", "-c", code, *arguments],
        cwd=tmp_path,
        env=env | {"PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_the_wheel_holds_every_file_of_the_packages(site):
    def files(root):
        paths = (path for package in PACKAGES for path in (root / package).rglob("[!.]*"))
        return {
            path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts
        }

    assert files(site / "onehop") == files(ROOT)


def test_without_torch_an_empty_folder_serves_the_example(site, onehop):
    assert not (site / "torch").exists()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    transport = httpx.HTTPTransport(retries=9)  # of the connection, for up to 2 minutes: the kernels compile
    with (
        onehop("serve", "--port", str(port)) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport) as client,
    ):
        try:
            deadline = time.monotonic() + 30
            while client.get("/health/ready").status_code != 200 and time.monotonic() < deadline:
                time.sleep(0.1)
            (node,) = client.get("/models/example/samples?count=1").json()["nodes"]
            answer = client.post("/predict", json=node).json()
        finally:
            server.terminate()
            print(server.communicate()[0])
    assert (answer["model"], answer["id"]) == ("example", node["id"])
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("command", [["demo"], ["train", "--dataset", "absent.npz", "--name", "x"]])
def test_without_torch_training_names_the_missing_extra(onehop, command):
    with onehop(*command) as process:
        output = process.communicate(timeout=60)[0]
    assert process.returncode == 1
    assert 'pip install ".[train]"' in output
    assert "Traceback" not in output
