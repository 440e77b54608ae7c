"""Where the GPU overtakes the CPU for a model, how fast it is, and how closely the two agree.

    python benchmarks/devices.py [models/NAME]

Times include the copies to and from the GPU. Without a working one, the CPU's figures are given alone.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from harness import markdown

from onehop.core.backends import BATCHES, Model, crossover, timings
from onehop.core.bundle import STUDENT, Bundle
from onehop.core.cpus import usable_cpus
from onehop.core.device import choose_device
from onehop.core.repository import find_bundle
from onehop.core.runtime import Network

EXAMPLE = Path(__file__).parents[1] / "models/example"
TOLERANCE = 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, nargs="?", default=EXAMPLE, help="a model of nodes")
    path, device = Bundle(find_bundle(parser.parse_args().model)).path / STUDENT, choose_device("auto")
    cpu = Model(path, ("features", "own", "message"), choose_device("cpu"), usable_cpus())
    backends = {"CPU": cpu} | ({"GPU": Network(path, "cuda")} if device.name == "cuda" else {})
    seconds = {name: timings(backend, cpu.inputs, repeats=50) for name, backend in backends.items()}
    header = ["Batch", *(f"{name}, {unit}" for name in backends for unit in ("µs", "nodes/s"))]
    rows = [
        [
            size,
            *(f"{value:,.0f}" for times in seconds.values() for value in (1e6 * times[at], size / times[at])),
        ]
        for at, size in enumerate(BATCHES)
    ]
    print(markdown(header, rows), end="\n\n")
    if "GPU" not in backends:
        print(f"No GPU was measured: {device.reason}")
        return
    least = crossover(seconds["CPU"], seconds["GPU"])
    print(
        "The CPU is faster at every size." if math.isinf(least) else f"The GPU is faster from {least} nodes."
    )
    x = np.random.default_rng(0).random((BATCHES[-1], cpu.inputs["features"]), np.float32)
    on_cpu, on_gpu = (backend(features=x) for backend in backends.values())
    gap = max(np.abs(on_cpu[name] - on_gpu[name]).max() for name in on_cpu)
    print(f"Their outputs differ by at most {gap:.1e}.")
    if not all(np.allclose(on_gpu[name], on_cpu[name], TOLERANCE, TOLERANCE) for name in on_cpu):
        raise SystemExit(f"That is past the tolerance of {TOLERANCE:g}.")


if __name__ == "__main__":
    main()
