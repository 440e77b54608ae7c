"""Calibration error and the coverage of 90% sets, with `train`'s own split.

    python benchmarks/calibration.py [DATASET ...] [--seeds 3]

Each figure is from the bundle's report, averaged over the seeds. Fails if a benchmark's error on all test
nodes is over 0.04, or its coverage outside 88-93%.
"""

import argparse
import sys
import tempfile

import numpy as np
from harness import markdown

from onehop.training import train
from onehop.training.datasets import BENCHMARKS, load_dataset


def measure(dataset: str, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as models:
        report = train(load_dataset(dataset), models=models, seed=seed, baselines=False).report
    parts = [report.reliability[group] for group in ("all", "hidden", "no_edges")]
    figures = [report.models["served"]["all"].overall["accuracy"], *(part.ece for part in parts)]
    figures += [part.coverage for part in parts]
    print(dataset, seed, np.round(figures, 3), file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows, missed = [], []
    for dataset in options.datasets:
        means = np.mean([measure(dataset, seed) for seed in range(options.seeds)], axis=0)
        accuracy, errors, coverages = means[0], means[1:4], means[4:]
        rows.append(
            [dataset, f"{accuracy:.1%}", *map("{:.3f}".format, errors), *map("{:.1%}".format, coverages)]
        )
        if errors[0] > 0.04 or not 0.88 <= coverages[0] <= 0.93:
            missed.append(dataset)
    print(markdown(["", "Accuracy", "ECE", "hidden", "no edges", "Coverage", "hidden", "no edges"], rows))
    if missed:
        sys.exit(f"Missed on {', '.join(missed)}")


if __name__ == "__main__":
    main()
