"""How long `onehop train` takes, from starting the process to the published bundle and its report.

python benchmarks/train_time.py [--runs 3] [OPTIONS OF onehop train; by default --dataset cora]
"""

import argparse
import resource
import subprocess
import tempfile
import time
from statistics import median

from harness import ONEHOP, markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--runs", type=int, default=3)
    own, options = parser.parse_known_args()
    options, seconds = options or ["--dataset", "cora"], []
    for seed in range(own.runs):
        with tempfile.TemporaryDirectory() as models:
            command = [ONEHOP, "train", *options, "--models", models, "--seed", str(seed)]
            started = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - started)
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    row = [" ".join(options), f"{median(seconds):.1f} s", f"{max(seconds):.1f} s", f"{memory:.1f} GB"]
    print(markdown(["onehop train", "Median", "Slowest", "Peak memory"], [row]))


if __name__ == "__main__":
    main()
