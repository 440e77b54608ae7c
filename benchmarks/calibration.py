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
from onehop.training.report.figures import reliability_of


def noise_floor(probabilities: np.ndarray) -> float:
    """The error that these answers would show if the labels were drawn from them, as if they were perfect."""
    draws = np.random.default_rng(0).random((100, len(probabilities), 1))
    labels = (probabilities.cumsum(1) < draws).sum(2)
    return float(np.mean([reliability_of(probabilities, row, np.ones_like(row), None).ece for row in labels]))


def measure(dataset: str, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as models:
        trained = train(load_dataset(dataset), models=models, seed=seed, baselines=False)
    report = trained.report
    parts = [report.reliability[group] for group in ("all", "hidden", "no_edges")]
    figures = [report.models["served"]["all"].overall["accuracy"], *(part.ece for part in parts)]
    figures += [noise_floor(trained.answers["served"].linked), *(part.coverage for part in parts)]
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
        accuracy, errors, coverages = means[0], means[1:5], means[5:]
        rows.append(
            [dataset, f"{accuracy:.1%}", *map("{:.3f}".format, errors), *map("{:.1%}".format, coverages)]
        )
        if errors[0] > 0.04 or not 0.88 <= coverages[0] <= 0.93:
            missed.append(dataset)
    groups = ["hidden", "no edges"]
    print(markdown(["", "Accuracy", "ECE", *groups, "Floor", "Coverage", *groups], rows))
    if missed:
        sys.exit(f"Missed on {', '.join(missed)}")


if __name__ == "__main__":
    main()
