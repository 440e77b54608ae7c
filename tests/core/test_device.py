import os
import subprocess
import sys

import numpy as np
import pytest
from tiny import make_bundle

from onehop.core import Predictor, backends
from onehop.core.cpus import usable_cpus
from onehop.core.device import Device, choose_device, wheel_conflict
from onehop.core.errors import DeviceError
from onehop.core.runtime import Network

GPU = choose_device("auto").name == "cuda"


@pytest.mark.skipif(GPU, reason="a GPU works here")
def test_cuda_without_a_gpu_gives_the_cause_and_never_the_cpu(tmp_path):
    with pytest.raises(DeviceError, match=r"CUDA does not work: .*--device cpu"):
        Predictor(make_bundle(tmp_path), device="cuda")
    assert "GPU" in choose_device("auto").reason


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not GPU, reason="no GPU")])],
)
def test_bound_buffers_give_fresh_and_right_results(tmp_path, device):
    network = Network(make_bundle(tmp_path) / "student.onnx", device, threads=2)
    batches = [
        np.random.default_rng(at).normal(size=(n, 2)).astype("f") for at, n in enumerate([1, 1, 7, 4096])
    ]
    results = [network(features=x)["own"] for x in batches]
    for x, own in zip(batches, results, strict=True):
        assert own == pytest.approx(np.exp(x) / np.exp(x).sum(1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize(("always", "expected"), [(False, [64]), (True, [1, 16, 64])])
def test_auto_sends_the_gpu_the_batches_that_it_wins_and_cuda_all(tmp_path, monkeypatch, always, expected):
    """The CPU stands in for the GPU, which is said to win from 64 rows."""
    sent = []

    class StandIn(Network):
        def __init__(self, path, device, threads=1):
            super().__init__(path)
            self.device = device

        def __call__(self, features):
            sent.extend([len(features)] * (self.device == "cuda"))
            return super().__call__(features=features)

    monkeypatch.setattr(backends, "Network", StandIn)
    monkeypatch.setattr(backends, "crossover", lambda cpu, gpu: 64)
    monkeypatch.setattr("onehop.core.predictor.choose_device", lambda _: Device("cuda", "", always))
    predictor = Predictor(make_bundle(tmp_path))
    sent.clear()
    assert predictor.predict({"features": [0, 0]})["confidence"] == 0.5
    for rows in (16, 64):
        assert predictor.score([{"features": [0, 0]}] * rows).probabilities.tolist() == [[0.5, 0.5]] * rows
    assert sent == expected


def test_both_wheels_bring_the_repair(tmp_path, monkeypatch):
    assert wheel_conflict() is None
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "pip uninstall" in wheel_conflict()


def test_threads_follow_the_cpu_quota(tmp_path):
    unlimited = usable_cpus(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_cpus(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    assert usable_cpus(tmp_path) == 1


def test_telemetry_is_off_before_the_runtime_loads():
    script = """
import os, sys
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from onehop.core.runtime import onnxruntime
onnxruntime()
"""
    env = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()[0] == "1"
